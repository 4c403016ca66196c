#include "pipeline/input/vdif_frames.hpp"

#include "pipeline/input/lost_data.hpp"
#include "pipeline/input/recording.hpp"
#include "pipeline/number.hpp"

#include <algorithm>
#include <bit>

namespace ozma {
namespace {

// Twice the most threads that VDIF allows, so every thread shows within this many frames of any point.
constexpr std::uint64_t survey_frames = 2048;
constexpr std::int64_t max_clock_difference_s = 2;

VdifHeader first_layout(const File& file) {
    VdifHeader header(file, 0);
    const std::size_t frame_bytes = header.frame_bytes();
    if (frame_bytes <= header.header_bytes() || frame_bytes > file.size())
        throw InputError(file.path(), fmt::format("is not VDIF, or ends within its first frame: the frame claims {} "
                                                  "bytes, and the file has {}",
                                                  frame_bytes, file.size()));
    for (std::uint64_t offset = frame_bytes; header.invalid() && offset + frame_bytes <= file.size();
         offset += frame_bytes)
        header = VdifHeader(file, offset);
    if (header.invalid() || header.frame_bytes() != frame_bytes)
        throw InputError(file.path(), "has no valid VDIF frame");
    if (header.edv() == 0xAB)
        throw InputError(file.path(), "holds Mark5B frames inside VDIF, which are not supported");
    if (!std::has_single_bit(header.bits()) || header.bits() > 16)
        throw InputError(file.path(), fmt::format("its VDIF header claims samples of {} bits, not 1, 2, 4, 8 or 16; it "
                                                  "is damaged, or of an unsupported kind",
                                                  header.bits()));
    return header;
}

// The first index in [0, count) at which `is_before` fails. It gives no answer for a frame that has no time.
template <typename Predicate>
std::uint64_t bisect(std::uint64_t count, Predicate is_before) {
    std::uint64_t low = 0;
    for (std::uint64_t high = count; low < high;) {
        const std::uint64_t middle = low + (high - low) / 2;
        std::uint64_t probe = middle;
        std::optional<bool> before;
        while (probe < high && !before)
            before = is_before(probe++);
        if (before.value_or(false))
            low = probe;
        else
            high = middle;
    }
    return low;
}

} // namespace

VdifFrames::VdifFrames(std::vector<File> files, std::optional<double> sample_rate_hz)
    : layout_(first_layout(files.front())), files_(std::move(files), layout_.frame_bytes()),
      warnings_(files_.cut_warnings("frame")) {
    if (payload_bytes() * 8 % layout_.time_step_bits() != 0)
        throw InputError(files_.path(),
                         fmt::format("its VDIF frames of {} bytes do not hold whole samples of {} channels",
                                     payload_bytes(), layout_.channels()));

    std::uint64_t first_usable = 0;
    while (!is_usable(header(first_usable)))
        ++first_usable;
    const std::vector<VdifHeader> first_headers = usable_headers(first_usable, first_usable + survey_frames);
    find_threads(first_headers);

    const std::optional<double> known_rate = sample_rate_hz ? sample_rate_hz : layout_.sample_rate_hz();
    sample_rate_hz_ = known_rate ? *known_rate : infer_frames_per_second() * real(frame_samples());
    // Frames are numbered by the rate at which they were recorded, whatever rate the user prefers for the axes.
    frames_per_second_ = layout_.sample_rate_hz().value_or(sample_rate_hz_) / real(frame_samples());
    find_span(first_headers);
}

std::size_t VdifFrames::frame_samples() const {
    return payload_bytes() * 8 / layout_.time_step_bits();
}

double VdifFrames::start_offset_s() const {
    return real(first_stamp_) / frames_per_second_;
}

void VdifFrames::read(std::uint64_t index, std::span<std::byte> frames) const {
    files_.read(index * layout_.frame_bytes(), frames);
}

VdifHeader VdifFrames::header(std::uint64_t index) const {
    std::array<std::byte, VdifHeader::max_bytes> bytes{};
    read(index, std::span(bytes).first(layout_.header_bytes()));
    return VdifHeader(bytes);
}

bool VdifFrames::is_usable(const VdifHeader& header) const {
    return !header.invalid() && header.same_layout(layout_);
}

std::vector<VdifHeader> VdifFrames::usable_headers(std::uint64_t first, std::uint64_t end) const {
    std::vector<VdifHeader> headers;
    for (std::uint64_t index = first; index < std::min(end, count()); ++index)
        if (const VdifHeader found = header(index); is_usable(found))
            headers.push_back(found);
    return headers;
}

void VdifFrames::find_threads(const std::vector<VdifHeader>& headers) {
    for (const VdifHeader& found : headers) {
        if (threads_.contains(found.thread()))
            continue;
        const std::int64_t difference = std::int64_t{found.second()} - layout_.second();
        const bool own_clock = std::abs(difference) > max_clock_difference_s;
        threads_[found.thread()].zero_second = own_clock ? found.second() : layout_.second();
    }
    if (threads_.size() * layout_.channels() > max_streams)
        throw InputError(files_.path(), fmt::format("has {} channels, over the limit of {}",
                                                    threads_.size() * layout_.channels(), max_streams));

    std::size_t plane = 0;
    std::size_t own_clocks = 0;
    for (auto& [id, thread] : threads_) {
        thread.plane = plane++;
        own_clocks += thread.zero_second == layout_.second() ? 0 : 1;
    }
    if (own_clocks > 0)
        warnings_.push_back(fmt::format("{}: {} threads disagree with the first frame about the time; they are taken "
                                        "to start in the same second",
                                        files_.path().string(), own_clocks));
}

// Seconds since the recording's first.
std::optional<std::int64_t> VdifFrames::second_of(const VdifHeader& header) const {
    const auto thread = threads_.find(header.thread());
    if (!is_usable(header) || thread == threads_.end())
        return std::nullopt;
    return header.second() - thread->second.zero_second;
}

// Frame periods since the start of the recording's first second.
std::optional<std::int64_t> VdifFrames::stamp_of(const VdifHeader& header) const {
    const std::optional<std::int64_t> second = second_of(header);
    if (!second)
        return std::nullopt;
    constexpr double limit = 0x1p50;
    return std::llround(std::clamp(real(*second) * frames_per_second_, -limit, limit)) + header.frame_number();
}

// Frame numbers restart every second, so the highest before a restart gives the rate.
double VdifFrames::infer_frames_per_second() const {
    std::uint32_t highest = 0;
    bool restarts = false;
    for (const std::int64_t second : {1, 2, 3}) { // one second's last frames may be lost
        const std::uint64_t boundary = bisect(count(), [&](std::uint64_t index) {
            const std::optional<std::int64_t> found = second_of(header(index));
            return found ? std::optional(*found < second) : std::nullopt;
        });
        for (const VdifHeader& found :
             usable_headers(boundary - std::min(boundary, survey_frames), boundary + survey_frames)) {
            highest = std::max(highest, found.frame_number());
            restarts = restarts || second_of(found).value_or(0) > 0;
        }
    }
    if (!restarts)
        throw InputError(files_.path(),
                         "does not say its sample rate, and is too short to show it; give --sample-rate");
    return highest + 1.0;
}

void VdifFrames::find_span(const std::vector<VdifHeader>& first_headers) {
    std::uint64_t end = count();
    while (!stamp_of(header(end - 1)))
        --end;
    std::vector<VdifHeader> ends = usable_headers(end - std::min(end, survey_frames), end);
    const std::int64_t last_frame_stamp = stamp_of(ends.back()).value_or(0);
    const std::int64_t first_frame_stamp = stamp_of(first_headers.front()).value_or(0);
    if (last_frame_stamp + disorder_sets < first_frame_stamp)
        throw InputError(files_.path(), "its last frame is older than its first; give one scan's files, in order");
    ends.insert(ends.end(), first_headers.begin(), first_headers.end());

    first_stamp_ = first_frame_stamp;
    std::int64_t last_stamp = last_frame_stamp;
    for (const VdifHeader& found : ends) {
        if (found.frame_number() >= std::ceil(frames_per_second_) && second_of(found))
            throw InputError(files_.path(),
                             fmt::format("has frame number {}, but at this sample rate a second has only "
                                         "{} frames; check --sample-rate",
                                         found.frame_number(), frames_per_second_));
        const std::optional<std::int64_t> stamp = stamp_of(found);
        if (stamp && *stamp >= first_frame_stamp - disorder_sets && *stamp <= last_frame_stamp + disorder_sets) {
            first_stamp_ = std::min(first_stamp_, *stamp);
            last_stamp = std::max(last_stamp, *stamp);
        }
    }
    sets_ = last_stamp - first_stamp_ + 1;
    account_for_lost(files_.path(), "frames", count(), static_cast<std::uint64_t>(sets_) * threads(), warnings_);
}

std::optional<VdifFrames::Place> VdifFrames::place(const VdifHeader& header) const {
    const std::optional<std::int64_t> stamp = stamp_of(header);
    if (!stamp || *stamp < first_stamp_ || *stamp >= first_stamp_ + sets_)
        return std::nullopt;
    return Place{threads_.at(header.thread()).plane, *stamp - first_stamp_};
}

std::uint64_t VdifFrames::seek(std::int64_t set) const {
    return bisect(count(), [&](std::uint64_t index) {
        const std::optional<Place> found = place(header(index));
        return found ? std::optional(found->set < set - disorder_sets) : std::nullopt;
    });
}

} // namespace ozma
