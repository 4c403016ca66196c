// Mark5B. The user gives the channel count and the bits, which the format does not store.
#include "pipeline/core/number.hpp"
#include "pipeline/input/readers.hpp"
#include "pipeline/input/vlbi/vlbi_recording.hpp"

namespace ozma {
namespace {

constexpr std::uint32_t mark5b_frame_bytes = 10016;
constexpr std::size_t mark5b_header_bytes = 16;
constexpr std::string_view sync_word = "\xED\xDE\xAD\xAB";
// Headers hold the last three digits of the MJD. Seconds are counted from half that period before the first frame.
constexpr std::uint32_t day_period = 1000;
constexpr std::uint32_t day_s = 86400;

std::uint32_t from_bcd(std::uint32_t digits) {
    return digits == 0 ? 0 : 10 * from_bcd(digits >> 4) + digits % 16;
}

std::uint32_t day_of(std::string_view header) {
    return from_bcd(number_at<std::uint32_t>(header, 8) >> 20);
}

// A file may start within a frame.
std::optional<std::string> first_header(const File& file, std::size_t reach) {
    const std::string start = file.text(0, reach + mark5b_frame_bytes + sync_word.size());
    for (std::size_t at = start.find(sync_word); at < reach; at = start.find(sync_word, at + 1))
        if (at + mark5b_frame_bytes == file.size() ||
            start.substr(std::min(at + mark5b_frame_bytes, start.size()), sync_word.size()) == sync_word)
            return start.substr(at, mark5b_header_bytes);
    return std::nullopt;
}

} // namespace

// The sign is the lower bit of a pair, unlike in VDIF.
fft::SampleFormat mark5b_samples(unsigned bits) {
    constexpr float outer = 3.316505F;
    if (bits == 1)
        return {.bits = 1, .complex = false, .zero = 0.5F, .scale = -2};
    return {.bits = 2, .complex = false, .levels = {-outer, 1, -1, outer}};
}

bool is_mark5b(const File& file) {
    return first_header(file, mark5b_frame_bytes).has_value();
}

std::unique_ptr<Recording> open_mark5b(std::vector<File> files, const InputSettings& settings) {
    constexpr std::size_t most_bytes_before = std::size_t{16} << 20;
    const std::filesystem::path path = files.front().path();
    const std::optional<std::string> first = first_header(files.front(), most_bytes_before);
    if (!first)
        throw InputError(path, "holds no whole Mark5B frame; it is cut short, or of another format");
    if (!settings.channel_count || !settings.bits)
        throw InputError(path, "Mark5B does not store how its samples are packed; give --channel-count and --bits, and "
                               "--sample-rate unless the file crosses a second");
    const auto channels = static_cast<std::uint32_t>(*settings.channel_count);
    const unsigned bits = *settings.bits;
    if (!std::has_single_bit(channels) || (bits != 1 && bits != 2) || channels * bits > 32)
        throw InputError(path, "Mark5B has 1 or 2 bits, and a power of two of channels that fills at most 32 bits; "
                               "check --channel-count and --bits");

    const std::uint32_t first_day = day_of(*first);
    const auto header_of = [=](std::span<const std::byte> frame) {
        const std::string_view header(reinterpret_cast<const char*>(frame.data()), frame.size());
        if (!header.starts_with(sync_word))
            return VdifHeader({});
        const std::uint32_t day = (day_of(header) + 2 * day_period + day_period / 2 - first_day) % day_period;
        return VdifHeader::legacy_of(day * day_s + from_bcd(number_at<std::uint32_t>(header, 8) & 0xFFFFF),
                                     number_at<std::uint16_t>(header, 4) & 0x7FFFU, mark5b_frame_bytes, channels, bits);
    };
    auto recording = std::make_unique<VlbiRecording>(std::move(files),
                                                     Framing{header_of(std::as_bytes(std::span(*first))), header_of},
                                                     mark5b_samples(bits), settings.sample_rate_hz);

    if (settings.reference_date) {
        const double near_mjd = std::floor(to_mjd(*settings.reference_date));
        const double zero_mjd = near_mjd + std::remainder(first_day - near_mjd, day_period) - day_period / 2.0;
        if (const auto second = time_from_mjd(zero_mjd, to_double(recording->frames().start_second().count())))
            recording->info.start_time = time_after(*second, recording->frames().start_offset_s());
    } else if (!settings.start_time) {
        recording->info.notices.emplace_back(
            "Mark5B repeats its dates every 1000 days; give --reference-date for the start time");
    }
    return recording;
}

} // namespace ozma
