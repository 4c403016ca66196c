#include "pipeline/storage/stored_recording.hpp"

#include "pipeline/input/formats.hpp"
#include "pipeline/input/overrides.hpp"
#include "pipeline/input/site.hpp"

namespace ozma {

void store(Archive& archive, IndexRange& range) {
    archive.transfer(range.first, range.end);
    require_valid(range.first <= range.end);
}

// These are found through their arguments' namespace, which does not look into an unnamed one. `stored` is a State or
// an Archive, and the order is that of a .samples file.

template <typename Stored>
static void store(Stored& stored, StoredNoise& it) {
    stored("gamma_shape", it.gamma_shape)("offset", it.offset)("bins_per_value", it.bins_per_value)(
        "zero_is_missing", it.zero_is_missing)("faintest_level", it.faintest_level)("least_steady_signal",
                                                                                    it.least_steady_signal);
    require_valid(it.gamma_shape > 0 && it.bins_per_value > 0 &&
                  std::isfinite(it.gamma_shape + it.offset + it.bins_per_value));
}

template <typename Stored>
static void store(Stored& stored, StoredSpectra& it) {
    stored("bins", it.bins)("bin_step_hz", it.bin_step_hz)("products", it.products)(
        "zero_in_middle", it.zero_in_middle)("noise", it.noise);
    require_valid(it.bins > 0 && it.bins <= std::size_t{1} << 31 && it.noise && std::isnormal(it.bin_step_hz));
}

template <typename Stored>
static void store(Stored& stored, Capture& it) {
    stored("first_sample", it.first_sample)("start_s", it.start_s)("retune_hz", it.retune_hz);
}

template <typename Stored>
static void store(Stored& stored, Sideband& sideband) {
    stored.named("name", sideband, sideband_names);
}

template <typename Stored>
static void store(Stored& stored, UtcTime& time) {
    std::int64_t nanoseconds = time.time_since_epoch().count();
    stored("nanoseconds", nanoseconds);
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

template <typename Stored>
void store_place_in(Stored& stored, Target& target) {
    constexpr std::array<Named<TimeFrame>, 3> frames{{{"topocentric", TimeFrame::topocentric},
                                                      {"barycentric", TimeFrame::barycentric},
                                                      {"pulsarcentric", TimeFrame::pulsarcentric}}};
    stored("target_site", target.site);
    stored.named("target_time_frame", target.time_frame, frames);
    require_valid(!target.site || is_on_earth(*target.site));
}

} // namespace

// Its files are not among these, so that what comes from a stranger leads to none.
template <typename Stored>
void store_recording(Stored& stored, RecordingInfo& info) {
    fft::SampleFormat& format = info.sample_format;
    stored.named("format", info.format, formats());
    stored("bits", format.bits)("complex", format.complex)("is_signed", format.is_signed)(
        "high_bits_first", format.high_bits_first)("zero", format.zero)("scale", format.scale)("levels", format.levels)(
        "stored_bits", info.stored_bits)("spectra", info.spectra)("channel_groups", info.channel_groups)(
        "group_channels", info.group_channels)("polarizations", info.polarizations)(
        "groups_share_pages", info.groups_share_pages)("samples", info.samples)("captures", info.captures);
    stored("sample_rate_hz", info.sample_rate_hz)("center_frequency_hz", info.center_frequency_hz)(
        "channel_step_hz", info.channel_step_hz)("channel_frequencies_hz", info.channel_frequencies_hz)(
        "antennas", info.antennas)("sidebands", info.sidebands)("swap_iq", info.swap_iq)(
        "fraction_below_zero", info.fraction_below_zero)("real_band_from_center",
                                                         info.real_band_from_center)("start_time", info.start_time);
    stored("target_name", info.source.name)("target_ra_hours", info.source.ra_hours)(
        "target_dec_degrees", info.source.dec_degrees)("target_telescope_id", info.source.telescope_id)("warnings",
                                                                                                        info.warnings);
    std::optional<std::string> header = info.unit_header ? std::optional(*info.unit_header) : std::nullopt;
    stored("unit_header", header);
    if (stored.reads()) {
        info.unit_header = header ? std::make_shared<const std::string>(*header) : nullptr;
        check(info);
    }
}

void store(Archive& archive, RecordingInfo& info) {
    store_recording(archive, info);
}

void store(State& state, RecordingInfo& info) {
    store_recording(state, info);
    if (!state.field("target_site").lacks("present"))
        store_place_in(state, info.source);
}

void store_place(Archive& archive, Target& target) {
    store_place_in(archive, target);
}

} // namespace ozma
