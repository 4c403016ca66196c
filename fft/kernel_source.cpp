#include "fft/kernel_source.hpp"

#include "fft/definitions.hpp"
#include "fft/planner.hpp"
#include "fft/twiddles.hpp"
#include "kernels/sources.hpp"

#include <algorithm>
#include <bit>
#include <sstream>

namespace ozma::fft {
namespace {

// How far a joined launch's second pass lags behind its first. This must be more than the work-groups that run at once
// cover, and still fit in a large GPU's cache.
constexpr std::size_t lag_bytes = std::size_t{8} << 20;

void define_geometry(Definitions& define, const PassLayout& pass) {
    define.add("LINE", pass.line);
    define.add("STRIDE", pass.stride);
    define.add("BLOCK", pass.block);
    define.add("LOG_BLOCK", std::countr_zero(pass.block));
    define.add("POINTS", pass.points);
    define.add("LOG_POINTS", std::countr_zero(pass.points));
    define.add("GROUP_BLOCKS", pass.group_blocks);
    define.add("SPAN", pass.span);
    define.add("SPLIT", pass.split);
    define.add("RUN", pass.run);
    define.add("PARKED", pass.parked);
    define.add("MIRRORED", pass.mirrored);
    define.add("CREWS", pass.crews);
    define.add("PARTS", pass.exchange == Exchange::pairs ? 1 : 2);
    define.add("SLICES", pass.slices());
    define.add("TEAM_CELLS", pass.team_cells());
    define.add("LOCAL_BYTES", pass.working_bytes());
    define.add("OWN_STAGING", pass.own_staging);
}

void define_format(Definitions& define, const SampleFormat& format) {
    define.add("BITS", format.bits);
    define.add("COMPLEX", format.complex);
    define.add("SIGNED", format.is_signed);
    define.add("HIGH_BITS_FIRST", format.high_bits_first);
    define.add("ZERO", format.zero);
    define.add("SCALE", format.scale);
    for (std::size_t code = 0; code < format.levels.size(); ++code)
        define.add("LEVEL_" + std::to_string(code), format.levels.at(code));
}

// Lets another pass's text follow this one's: what it declares gets names that end in _2, and its macros are dropped,
// but for the sink's. That relies on the kernels' format, in which only declarations start a line with these words.
std::string as_second_pass(const std::string& text) {
    std::string before;
    std::string after;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
        const std::string word = line.substr(0, line.find(' '));
        if (word == "#define" && !line.starts_with("#define SINK_")) {
            const std::size_t start = word.size() + 1;
            after += "#undef " + line.substr(start, line.find_first_of(" (", start) - start) + '\n';
        } else if (word == "INLINE" || word == "constant" ||
                   ((word == "typedef" || word == "}") && line.ends_with(';'))) {
            const std::string head = line.substr(0, line.find_first_of("([;"));
            const std::string name = head.substr(head.rfind(' ') + 1);
            before += "#define " + name + ' ' + name + "_2\n";
            after += "#undef " + name + '\n';
        }
    }
    return before + text + after;
}

struct Writer {
    const Transform& transform;
    const Layout& layout;
    Sink sink;
    bool has_fma;

    [[nodiscard]] bool is_last(std::size_t index) const { return index + 1 == layout.passes.size(); }
    [[nodiscard]] bool is_paired() const { return layout.passes.back().mirrored; }
    [[nodiscard]] CoreInput input() const { return core_input(transform, is_paired()); }
    [[nodiscard]] bool sums_power(std::size_t index) const { return sink == Sink::power && is_last(index); }

    // Left alone, the compiler may take more than half of a multiprocessor's registers for one such group. It ignores
    // a cap if it knows the group's size.
    [[nodiscard]] bool caps_registers(std::size_t index) const { return layout.ptx && layout.passes[index].crews; }

    // The power sink's sums take them, and so does a later pass that holds points through an exchange in parts.
    [[nodiscard]] bool has_spare_registers(std::size_t index) const {
        return !sums_power(index) && (index == 0 || layout.passes[index].exchange == Exchange::pairs);
    }

    // Between the frames that a pass reads or, after the last pass, those of the output.
    [[nodiscard]] std::size_t distance_before(std::size_t index) const {
        if (index == 0)
            return input().distance;
        if (index == layout.passes.size())
            return transform.output_distance() / (transform.real_output ? 2 : 1);
        return is_last(index) ? last_pass_distance(transform, sink == Sink::store)
                              : transform.core_points() * transform.streams;
    }

    [[nodiscard]] std::string untangle_text(const PassLayout& pass) const {
        Definitions define;
        define.add("FINE_TURNS", fine_turns);
        define.add("FIRST_HALF_TURN", first_twiddle(layout, layout.passes.size()));
        define.add("MIRROR_ROOTS", make_mirror_roots(pass.points));
        return define.text().append(kernels::untangle);
    }

    [[nodiscard]] std::string constants(std::size_t index) const {
        const PassLayout& pass = layout.passes[index];
        const bool first = index == 0; // later passes read the floats that the one before stored
        const bool apart = first && transform.input.apart;
        const Storage output = is_last(index) ? transform.output : Storage{};

        Definitions define;
        define.add("SIZE", transform.points() / (is_paired() || transform.real_output ? 2 : 1));
        define.add("STREAMS", transform.streams);
        define_geometry(define, pass);
        define_format(define, first ? input().format : cf32);
        define.add("WINDOWED", first && !transform.window.empty());
        define.add("LISTED", first && sink == Sink::power);
        define.add("CHIRP_FRAMES", first ? transform.chirp_frames : 0);
        define.add("LISTED_CHIRPS", first && transform.listed_chirps);
        define.add("PLANAR", !first);
        define.add("APART", apart);
        define.add("PAIRED", first && is_paired());
        define.add("TANGLED", first && transform.real_output);
        define.add("DISTANCE", distance_before(index));
        define.add("OUTPUT_APART", output.apart);
        define.add("OUTPUT_DISTANCE", distance_before(index + 1));
        define.add("COSINE_ORDER", output.cosine_order);
        define.add("PEAK_FRAMES", transform.chirp_frames);
        define.add("IN_PLACE", layout.passes.size() == 1 && !layout.rereads() && sink == Sink::store &&
                                   transform.can_be_in_place());
        define.add("SIGNS", loads_signs(pass));
        define.add("JOINED", layout.join != Join::none);
        define.add("FIXED_GROUP", !caps_registers(index));
        define.add("EARLY_FACTORS", has_spare_registers(index));
        define.add("FIRST_TWIDDLE", first_twiddle(layout, index));
        define.add("CREW_FACTORS", layout.ptx && pass.crews);
        define.add("SHARED_FACTORS", make_shared_factors(pass, layout.ptx && pass.crews));
        return define.text();
    }

    [[nodiscard]] bool loads_signs(const PassLayout& pass) const {
        return has_packed_signs(transform) && pass.split > 1 && pass.run == 1;
    }

    [[nodiscard]] std::string_view loader(const PassLayout& pass) const {
        if (pass.run > 1)
            return kernels::load_runs;
        return loads_signs(pass) ? kernels::load_signs : kernels::load_samples;
    }

    [[nodiscard]] std::string transform_text(std::size_t index) const {
        std::string text = constants(index);
        for (const std::string_view file : {kernels::geometry, kernels::exchange, kernels::factors, kernels::block_fft})
            text += file;
        return text;
    }

    [[nodiscard]] std::string pass_text(std::size_t index) const {
        const PassLayout& pass = layout.passes[index];
        std::string text = transform_text(index);
        if (index == 0 && transform.is_chirped())
            text.append(kernels::phasor).append(kernels::chirp);
        if (pass.mirrored || (index == 0 && transform.real_output))
            text += untangle_text(pass);
        text.append(kernels::samples).append(loader(pass));
        if (sums_power(index))
            return text.append(kernels::sink_power);
        text += sink == Sink::detect && is_last(index) ? kernels::detected : kernels::spectra;
        return text.append(pass.parked ? kernels::sink_store_parked : kernels::sink_store);
    }

    [[nodiscard]] std::string joined_text() const {
        Definitions define;
        define.add("LAG", lag_bytes / cf32.bytes(transform.core_points() * transform.streams) + 1);
        define.add("JOINED_BYTES", std::max(layout.passes[0].working_bytes(), layout.passes[1].working_bytes()));
        return (define.text() + as_second_pass(pass_text(1)) + pass_text(0))
            .append(layout.join == Join::ordered ? kernels::joined_passes : kernels::slab_passes);
    }

    [[nodiscard]] Source kernel(std::size_t index) const {
        Source source{preamble(layout.ptx, has_fma) + (layout.join == Join::none ? pass_text(index) : joined_text())};
        if (caps_registers(index))
            source.options += " -cl-nv-maxrregcount=128";
        return source;
    }
};

} // namespace

std::string preamble(bool ptx, bool has_fma) {
    Definitions define;
    define.add("PTX", ptx);
    define.add("HAS_FMA", has_fma);
    return define.text().append(kernels::hardware).append(kernels::butterfly);
}

std::vector<Source> kernel_sources(const Transform& transform, const Layout& layout, Sink sink, bool has_fma) {
    std::vector<Source> sources;
    for (std::size_t index = 0; index < layout.kernels(); ++index)
        sources.push_back(Writer{transform, layout, sink, has_fma}.kernel(index));
    return sources;
}

Source block_source(const Layout& layout, bool has_fma, const SampleFormat& format) {
    const Transform transform{layout.passes.at(0).block, format};
    const Writer writer{transform, layout, Sink::power, has_fma};
    return {preamble(layout.ptx, has_fma) + writer.transform_text(0)};
}

} // namespace ozma::fft
