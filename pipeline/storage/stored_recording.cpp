#include "pipeline/storage/stored_recording.hpp"

#include "pipeline/input/formats.hpp"
#include "pipeline/input/overrides.hpp"

namespace ozma {

void transfer(Archive& archive, IndexRange& range) {
    archive(range.first, range.end);
    require_valid(range.first <= range.end);
}

// An archive finds these by its own namespace, which would not look into an unnamed one.

static void transfer(Archive& archive, StoredNoise& it) {
    archive(it.gamma_shape, it.offset, it.bins_per_value, it.zero_is_missing, it.faintest_level,
            it.least_steady_signal);
    require_valid(it.gamma_shape > 0 && it.bins_per_value > 0 &&
                  std::isfinite(it.gamma_shape + it.offset + it.bins_per_value));
}

static void transfer(Archive& archive, StoredSpectra& it) {
    archive(it.bins, it.bin_step_hz, it.products, it.zero_in_middle, it.noise);
    require_valid(it.bins > 0 && it.bins <= std::size_t{1} << 31 && it.noise && std::isnormal(it.bin_step_hz));
}

static void transfer(Archive& archive, Capture& it) {
    archive(it.first_sample, it.start_s, it.retune_hz);
}

static void transfer(Archive& archive, Sideband& sideband) {
    archive.named(sideband, sideband_names);
}

static void transfer(Archive& archive, UtcTime& time) {
    std::int64_t nanoseconds = time.time_since_epoch().count();
    archive(nanoseconds);
    time = UtcTime(std::chrono::nanoseconds(nanoseconds));
}

namespace {

void check(const RecordingInfo& info) {
    const fft::SampleFormat& format = info.sample_format;
    const auto is_count = [](std::size_t count) { return count > 0 && count <= max_streams; };
    require_valid(std::has_single_bit(format.bits) && format.bits <= 32 && is_count(info.group_channels) &&
                  is_count(info.polarizations) && is_count(info.channel_groups) && is_count(info.antennas) &&
                  is_count(info.group_streams()) && info.channels() % info.antennas == 0 &&
                  info.samples < (std::uint64_t{1} << 62) / info.step_bits() && !info.sidebands.empty() &&
                  (info.channel_frequencies_hz.empty() || info.channel_frequencies_hz.size() == info.channels()) &&
                  info.fraction_below_zero >= 0 && info.fraction_below_zero <= 1 && !info.captures.empty());
    require_valid(!info.spectra || (format.bits == 32 && !format.complex && info.group_streams() == 1));
    check_sample_rate(info.sample_rate_hz);
    Capture before;
    for (const Capture& capture : info.captures) {
        require_valid(capture.first_sample >= before.first_sample && capture.first_sample <= info.samples &&
                      capture.start_s >= before.start_s && std::isfinite(capture.start_s + capture.retune_hz));
        before = capture;
    }
}

} // namespace

// Its files are not among these, so that what comes from a stranger leads to none.
void transfer(Archive& archive, RecordingInfo& info) {
    fft::SampleFormat& format = info.sample_format;
    archive.named(info.format, formats());
    archive(format.bits, format.complex, format.is_signed, format.high_bits_first, format.zero, format.scale,
            format.levels, info.stored_bits, info.spectra, info.channel_groups, info.group_channels, info.polarizations,
            info.groups_share_pages, info.samples, info.captures);
    archive(info.sample_rate_hz, info.center_frequency_hz, info.channel_step_hz, info.channel_frequencies_hz,
            info.antennas, info.sidebands, info.swap_iq, info.fraction_below_zero, info.real_band_from_center,
            info.start_time);
    archive(info.source.name, info.source.ra_hours, info.source.dec_degrees, info.source.telescope_id, info.warnings);
    std::optional<std::string> header = info.unit_header ? std::optional(*info.unit_header) : std::nullopt;
    archive(header);
    if (archive.reads()) {
        info.unit_header = header ? std::make_shared<const std::string>(*header) : nullptr;
        check(info);
    }
}

} // namespace ozma
