#include "pipeline/input/overrides.hpp"

#include "pipeline/input/barycenter.hpp"
#include "pipeline/input/encoding.hpp"
#include "pipeline/input/headerless.hpp"
#include "pipeline/input/site.hpp"
#include "pipeline/input/sky_position.hpp"

#include <fmt/core.h>

#include <cmath>

namespace ozma {
namespace {

// These limits are far beyond any receiver's, but keep every product of the values finite.
constexpr double least_rate_hz = 1e-9;
constexpr double most_hz = 1e18;

void require(bool holds, const std::string& otherwise) {
    if (!holds)
        throw InputError(otherwise);
}

void set_encoding(fft::SampleFormat& format, bool is_signed) {
    if (format.bits == 2) {
        const float outer = std::ranges::max(format.levels);
        format.levels = is_signed ? std::array{1.0F, outer, -outer, -1.0F} : fft::four_levels(outer).levels;
    } else if (format.is_signed != is_signed) {
        format.is_signed = is_signed;
        format.zero = is_signed ? 0 : std::exp2(static_cast<float>(format.bits - 1)) - (format.bits > 4 ? 0.5F : 0);
        format.scale = 1;
    }
}

// Decides whether integers that go to the kernels unconverted are signed. A reader that converts its integers has
// decided this itself.
void choose_encoding(Recording& recording, const InputSettings& settings) {
    RecordingInfo& info = recording.info;
    fft::SampleFormat& format = info.sample_format;
    const bool has_choice = format.bits >= 2 && format.bits <= 16;
    require(has_choice || info.encoding || !settings.encoding, "--encoding is for integers of 2 bits or more");
    if (!has_choice)
        return;
    const Encoding stated = encoding_of(format.is_signed);
    std::optional<Encoding> evident =
        recording.can_seek() ? Codes(probe_bytes(recording), format.bits).evident_encoding() : std::nullopt;
    // The user's own --format is obeyed, and so are the formats whose definitions leave no choice.
    const bool is_binding = (settings.format && headerless_samples(*settings.format)) || info.format == Format::vdif ||
                            info.format == Format::setiathome;
    if (is_binding && !settings.encoding && evident && evident != stated)
        info.warnings.push_back(
            fmt::format("{}: its samples look like {}, but are read as their format has them; give --encoding {}",
                        info.name.string(), format.is_signed ? "offset binary" : "two's complement",
                        name_of(encoding_names, *evident)));
    const bool is_signed = settle_encoding(stated, is_binding ? std::nullopt : evident, settings, info);
    if (info.encoding)
        set_encoding(format, is_signed);
}

void set_frequencies(RecordingInfo& info, const InputSettings& settings) {
    for (double& hz : info.channel_frequencies_hz) // the file's own table moves with its centre
        hz += settings.center_frequency_hz.value_or(*info.center_frequency_hz) - *info.center_frequency_hz;
    if (settings.center_frequency_hz)
        info.center_frequency_hz = settings.center_frequency_hz;
    if (const std::vector<double>& listed = settings.channel_frequencies_hz; !listed.empty()) {
        require(listed.size() == info.channels(),
                fmt::format("has {} channels, but --channel-frequencies lists {}", info.channels(), listed.size()));
        const auto [low, high] = std::ranges::minmax(listed);
        info.channel_frequencies_hz = listed;
        info.center_frequency_hz = (low + high) / 2;
    }
    require(std::abs(info.center_frequency_hz.value_or(0)) < most_hz &&
                std::abs(info.channel_step_hz.value_or(0)) < most_hz &&
                std::ranges::all_of(info.captures, [](const Capture& c) { return std::abs(c.retune_hz) < most_hz; }),
            "its frequencies are out of all range; check the header and --center-frequency");
    if (settings.sidebands.empty())
        return;
    require(!info.spectra, "holds spectra, whose foff gives the sideband; leave out --sideband");
    require(info.channels() % settings.sidebands.size() == 0,
            fmt::format("has {} channels, but --sideband lists {}", info.channels(), settings.sidebands.size()));
    require(info.center_frequency_hz.has_value(),
            "does not say its frequency, so --sideband has nothing to go by; give --center-frequency");
    info.sidebands = settings.sidebands;
    if (info.channel_step_hz && info.sidebands.size() == 1)
        info.channel_step_hz = std::copysign(*info.channel_step_hz, info.sidebands[0] == Sideband::lower ? -1 : 1);
}

void set_target(RecordingInfo& info, const InputSettings& settings) {
    Target& target = info.source;
    require(position_of(target) || settings.ra_deg.has_value() == settings.dec_deg.has_value(),
            "does not say where its source is; give both --ra and --dec");
    if (settings.ra_deg)
        target.ra_hours = *settings.ra_deg / 15;
    if (settings.dec_deg)
        target.dec_degrees = settings.dec_deg;
    if (settings.site.empty()) {
        if (const Observatory* const known = observatory_with_id(target.telescope_id); known != nullptr && !target.site)
            target.site = known->site;
        return;
    }
    target.site = parse_site(settings.site);
    target.telescope_id = telescope_id_of(settings.site);
    if (target.time_frame != TimeFrame::topocentric)
        return;
    if (!has_erfa)
        info.warnings.emplace_back(erfa_is_missing);
    else if (!position_of(target))
        info.warnings.emplace_back(
            "barycentric periods and times also need the source's position; give --ra and --dec");
    else if (!info.start_time)
        info.warnings.emplace_back("barycentric periods and times also need the start; give --start-time");
}

} // namespace

void check_sample_rate(double sample_rate_hz) {
    require(sample_rate_hz > 0, "does not say its sample rate; give --sample-rate");
    require(sample_rate_hz >= least_rate_hz && sample_rate_hz <= most_hz,
            fmt::format("a sample rate of {} Hz is out of all range; give another with --sample-rate", sample_rate_hz));
}

void apply_overrides(Recording& recording, const InputSettings& settings) {
    RecordingInfo& info = recording.info;
    info.sample_rate_hz = settings.sample_rate_hz.value_or(info.sample_rate_hz);
    check_sample_rate(info.sample_rate_hz);
    if (settings.start_time)
        info.start_time = settings.start_time;
    set_target(info, settings);
    set_frequencies(info, settings);
    choose_encoding(recording, settings);
    require(!settings.swap_iq || info.sample_format.complex, "has no I and Q to swap; leave out --swap-iq");
    info.swap_iq = info.swap_iq != settings.swap_iq;
    require(info.format == Format::mark5b || !(settings.channel_count || settings.bits || settings.reference_date),
            "is not Mark5B, the one format that takes --channel-count, --bits and --reference-date");
    require(info.format == Format::sigmf || settings.recording.empty(),
            "is not a SigMF archive; leave out --recording");
}

} // namespace ozma
