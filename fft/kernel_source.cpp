#include "fft/kernel_source.hpp"

#include "kernels/sources.hpp"

#include <algorithm>
#include <bit>
#include <concepts>
#include <locale>
#include <sstream>

namespace ozma::fft {
namespace {

class Definitions {
public:
    Definitions() { text_.imbue(std::locale::classic()); }

    void add(std::string_view name, std::integral auto value) { text_ << "#define " << name << ' ' << value << '\n'; }
    void add(std::string_view name, float value) {
        text_ << "#define " << name << " (" << std::hexfloat << value << "f)\n";
    }
    [[nodiscard]] std::string text() const { return text_.str(); }

private:
    std::ostringstream text_;
};

void define_geometry(Definitions& define, const Transform& transform, const PassLayout& pass) {
    define.add("SIZE", transform.size);
    define.add("STREAMS", transform.streams);
    define.add("BLOCK", pass.block);
    define.add("LOG_BLOCK", std::countr_zero(pass.block));
    define.add("POINTS", pass.points);
    define.add("LOG_POINTS", std::countr_zero(pass.points));
    define.add("GROUP_BLOCKS", pass.group_blocks);
    define.add("SPAN", pass.span);
    define.add("SPLIT", pass.split);
    define.add("PARKED", pass.parked);
    define.add("EXCHANGE_PAIRS", pass.exchange == Exchange::pairs);
    define.add("PADDED", pass.exchange != Exchange::unpadded_parts);
    define.add("TEAM_CELLS", std::max<std::size_t>(pass.team_cells(), 1));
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

std::string_view loader(const Transform& transform, const PassLayout& pass) {
    const bool signs = transform.format == cs1 && transform.streams == 1 && transform.window.empty() && pass.split > 1;
    return signs ? kernels::load_signs : kernels::load_samples;
}

std::string_view sink(const KernelChoice& choice) {
    if (choice.sink == Sink::power)
        return kernels::sink_power;
    return choice.pass.parked ? kernels::sink_store_parked : kernels::sink_store;
}

} // namespace

std::string kernel_source(const Transform& transform, const KernelChoice& choice) {
    const bool first = choice.pass.span == 1; // later passes read the floats that the one before stored

    Definitions define;
    define_geometry(define, transform, choice.pass);
    define_format(define, first ? transform.format : cf32);
    define.add("WINDOWED", first && !transform.window.empty());
    define.add("LISTED", first && choice.listed);
    define.add("PLANAR", !first);
    define.add("HAS_FMA", choice.has_fma);

    std::string source = define.text();
    for (const std::string_view file : {kernels::geometry, kernels::butterfly, kernels::exchange, kernels::block_fft,
                                        kernels::samples, loader(transform, choice.pass), sink(choice)})
        source += file;
    return source;
}

} // namespace ozma::fft
