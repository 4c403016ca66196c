#include "pipeline/input/vlbi/frames.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/input/lost_data.hpp"
#include "pipeline/input/recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace ozma {
namespace {

// Twice the most threads that VDIF allows, so every thread shows within this many frames of any point.
constexpr std::uint64_t probe_frames = 2048;
constexpr std::int64_t max_clock_difference_s = 2;
// Any one header may be damaged, so a fact about the whole recording is the median of this many.
constexpr std::size_t votes = 5;

std::int64_t median_of(std::vector<std::int64_t> values) {
    std::ranges::sort(values);
    return values[(values.size() - 1) / 2];
}

// The first index in [0, count) at which `is_before` is false. That predicate returns nothing for a frame with no time,
// which is then skipped.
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

// Finds the frames in a file that may start within a frame, or have lost some bytes.
class FrameFinder {
public:
    FrameFinder(const File& file, const Framing& framing)
        : file_(file), framing_(framing), frame_bytes_(framing.layout.frame_bytes()) {}

    // The first header from `offset` on that is followed, one frame later, by another header or by the file's end.
    std::optional<std::uint64_t> next_header(std::uint64_t offset) {
        constexpr std::size_t piece_bytes = 16384;
        for (; offset + frame_bytes_ <= file_.size() && searched_bytes_ < max_searched_bytes; offset += piece_bytes) {
            const std::string piece = file_.text(offset, piece_bytes + VdifHeader::max_bytes);
            searched_bytes_ += piece_bytes;
            for (std::size_t i = 0; i < std::min(piece_bytes, piece.size()); ++i) {
                const std::uint64_t next = offset + i + frame_bytes_;
                if (is_header(std::string_view(piece).substr(i)) && (next == file_.size() || header_at(next)))
                    return offset + i;
            }
        }
        return std::nullopt;
    }

    // The last header that lies a whole number of frames after the one at `offset`; empty if such headers run to the
    // end of the file.
    [[nodiscard]] std::optional<std::uint64_t> last_in_step(std::uint64_t offset) const {
        std::uint64_t low = 0;
        std::uint64_t high = std::max<std::uint64_t>((file_.size() - offset) / frame_bytes_, 1) - 1;
        if (header_at(offset + high * frame_bytes_))
            return std::nullopt;
        while (low + 1 < high) {
            const std::uint64_t middle = low + (high - low) / 2;
            (header_at(offset + middle * frame_bytes_) ? low : high) = middle;
        }
        return offset + low * frame_bytes_;
    }

private:
    static constexpr std::uint64_t max_searched_bytes = std::uint64_t{32} << 20; // in one file

    [[nodiscard]] bool is_header(std::string_view bytes) const {
        return framing_.header_of(std::as_bytes(std::span(bytes))).same_layout(framing_.layout);
    }
    [[nodiscard]] bool header_at(std::uint64_t offset) const {
        return is_header(file_.text(offset, VdifHeader::max_bytes));
    }

    const File& file_;
    const Framing& framing_;
    std::size_t frame_bytes_;
    std::uint64_t searched_bytes_ = 0;
};

// The files' whole frames, end to end. Warns of the bytes between them.
FileSequence find_frames(std::vector<File> files, const Framing& framing, std::vector<std::string>& warnings) {
    const std::size_t frame_bytes = framing.layout.frame_bytes();
    FileSequence frames(std::move(files));
    for (std::size_t index = 0; index < frames.files().size(); ++index) {
        const File& file = frames.files()[index];
        FrameFinder finder(file, framing);
        std::uint64_t run_start = 0;
        std::uint64_t stray_bytes = 0;
        for (std::optional<std::uint64_t> header = finder.next_header(0); header;) {
            if (const std::uint64_t stray = (*header - run_start) % frame_bytes; stray > 0) {
                frames.append({index, run_start, *header - run_start - stray});
                run_start = *header;
                stray_bytes += stray;
            }
            const std::optional<std::uint64_t> last = finder.last_in_step(*header);
            header = last ? finder.next_header(*last + 1) : std::nullopt;
        }
        if (stray_bytes > 0)
            warnings.push_back(fmt::format("{}: {} bytes are not part of a whole frame, and are left out",
                                           file.path().string(), stray_bytes));
        frames.append_records({index, run_start, file.size() - run_start}, frame_bytes, "frame", warnings);
    }
    return frames;
}

} // namespace

bool is_filler(std::span<const std::byte> payload) {
    constexpr std::array<std::uint32_t, 2> filler{0x11223344, 0x11223344};
    return std::ranges::equal(payload.last(sizeof filler), std::as_bytes(std::span(filler)));
}

VlbiFrames::VlbiFrames(std::vector<File> files, Framing framing, std::optional<double> sample_rate_hz)
    : framing_(std::move(framing)), files_(find_frames(std::move(files), framing_, warnings_)) {
    if (payload_bytes() * 8 % layout().time_step_bits() != 0)
        throw InputError(files_.path(),
                         fmt::format("its VDIF frames of {} bytes do not hold whole samples of {} channels",
                                     payload_bytes(), layout().channels()));

    std::uint64_t first_usable = 0;
    while (first_usable < count() && !is_usable(header(first_usable)))
        ++first_usable;
    if (first_usable == count())
        throw InputError(files_.path(), "has no whole, valid frame");
    const std::vector<VdifHeader> first_headers = usable_headers(first_usable, first_usable + probe_frames);
    find_threads(first_headers);

    const std::optional<double> known_rate = sample_rate_hz ? sample_rate_hz : layout().sample_rate_hz();
    sample_rate_hz_ = known_rate ? *known_rate : infer_frames_per_second() * to_double(frame_samples());
    // Frames are numbered by the rate at which they were recorded, whatever rate the user prefers for the axes.
    frames_per_second_ = layout().sample_rate_hz().value_or(sample_rate_hz_) / to_double(frame_samples());
    find_span(first_headers);
    check_order();
}

std::size_t VlbiFrames::frame_samples() const {
    return payload_bytes() * 8 / layout().time_step_bits();
}

void VlbiFrames::read(std::uint64_t index, std::span<std::byte> frames) const {
    files_.read(index * layout().frame_bytes(), frames);
}

VdifHeader VlbiFrames::header(std::uint64_t index) const {
    std::array<std::byte, VdifHeader::max_bytes> bytes{};
    read(index, std::span(bytes).first(layout().header_bytes()));
    return framing_.header_of(bytes);
}

bool VlbiFrames::is_usable(const VdifHeader& header) const {
    return !header.invalid() && header.same_layout(layout());
}

std::vector<VdifHeader> VlbiFrames::usable_headers(std::uint64_t first, std::uint64_t end) const {
    std::vector<VdifHeader> headers;
    for (std::uint64_t index = first; index < std::min(end, count()); ++index)
        if (const VdifHeader found = header(index); is_usable(found))
            headers.push_back(found);
    return headers;
}

void VlbiFrames::find_threads(const std::vector<VdifHeader>& headers) {
    // Each thread's clock is compared with the first thread's, where that was last seen.
    const VdifHeader& first = headers.front();
    std::vector<std::int64_t> first_seconds;
    std::map<std::uint32_t, std::vector<std::int64_t>> differences; // by thread
    std::int64_t second = first.second();
    for (const VdifHeader& found : headers) {
        if (found.thread() == first.thread()) {
            second = found.second();
            if (first_seconds.size() < votes)
                first_seconds.push_back(second);
        }
        if (differences[found.thread()].size() < votes)
            differences[found.thread()].push_back(found.second() - second);
    }
    zero_second_ = median_of(first_seconds);
    const bool every_thread_recurs = headers.size() >= 2 * votes * differences.size();
    for (const auto& [id, seen] : differences)
        if (seen.size() > 1 || !every_thread_recurs) {
            const std::int64_t difference = median_of(seen);
            threads_[id].zero_second = zero_second_ + (std::abs(difference) > max_clock_difference_s ? difference : 0);
        }
    if (threads_.size() * layout().channels() > max_streams)
        throw InputError(files_.path(), fmt::format("has {} channels, over the limit of {}",
                                                    threads_.size() * layout().channels(), max_streams));

    std::size_t channel_group = 0;
    std::size_t own_clocks = 0;
    for (auto& [id, thread] : threads_) {
        thread.channel_group = channel_group++;
        own_clocks += thread.zero_second == zero_second_ ? 0 : 1;
    }
    if (own_clocks > 0)
        warnings_.push_back(fmt::format("{}: {} threads disagree with the first frame about the time; they are taken "
                                        "to start in the same second",
                                        files_.path().string(), own_clocks));
}

// Seconds since zero_second_.
std::optional<std::int64_t> VlbiFrames::second_of(const VdifHeader& header) const {
    const auto thread = threads_.find(header.thread());
    if (!is_usable(header) || thread == threads_.end())
        return std::nullopt;
    return header.second() - thread->second.zero_second;
}

// Frame periods since the start of zero_second_.
std::optional<std::int64_t> VlbiFrames::stamp_of(const VdifHeader& header) const {
    const std::optional<std::int64_t> second = second_of(header);
    if (!second || header.frame_number() >= std::ceil(frames_per_second_))
        return std::nullopt;
    constexpr double limit = 0x1p50;
    return std::llround(std::clamp(to_double(*second) * frames_per_second_, -limit, limit)) + header.frame_number();
}

// Frame numbers restart every second, so the highest before a restart gives the rate.
double VlbiFrames::infer_frames_per_second() const {
    const std::uint64_t reach = disorder_sets * threads();
    std::set<std::uint32_t> numbers;
    std::set<std::int64_t> seconds;
    for (const std::int64_t second : {0, 1, 2}) { // one second's last frames may be lost
        const std::uint64_t boundary = bisect(count(), [&](std::uint64_t index) {
            const std::optional<std::int64_t> found = second_of(header(index));
            return found ? std::optional(*found < second) : std::nullopt;
        });
        for (const VdifHeader& found : usable_headers(boundary - std::min(boundary, reach), boundary + reach))
            if (const std::optional<std::int64_t> found_second = second_of(found)) {
                numbers.insert(found.frame_number());
                seconds.insert(*found_second);
            }
    }
    if (std::ranges::none_of(seconds, [&](std::int64_t second) { return seconds.contains(second + 1); }))
        throw UnknownRateError(files_.path(),
                               "does not say its sample rate, and is too short to show it; give --sample-rate");
    const auto follows_another = [&](std::uint32_t number) { return numbers.contains(number - 1); };
    const auto highest = std::find_if(numbers.rbegin(), numbers.rend(), follows_another);
    return (highest == numbers.rend() ? *numbers.rbegin() : *highest) + 1.0;
}

// The stamps that a nearby frame confirms, in the order of the file; all stamps if none is confirmed.
std::vector<std::int64_t> VlbiFrames::trusted_stamps(const std::vector<VdifHeader>& headers) const {
    std::vector<std::int64_t> stamps;
    std::size_t too_high = 0;
    for (const VdifHeader& found : headers) {
        if (const std::optional<std::int64_t> stamp = stamp_of(found))
            stamps.push_back(*stamp);
        else if (second_of(found))
            ++too_high;
    }
    if (too_high > std::min<std::size_t>(1, stamps.size() / votes))
        throw InputError(files_.path(), fmt::format("has frame numbers beyond the {} frames that a second has at this "
                                                    "sample rate; check --sample-rate",
                                                    frames_per_second_));
    std::vector<std::int64_t> trusted;
    for (std::size_t i = 0; i < stamps.size(); ++i)
        for (std::size_t other = i - std::min<std::size_t>(i, 2); other < std::min(i + 3, stamps.size()); ++other)
            if (other != i && std::abs(stamps[other] - stamps[i]) <= disorder_sets) {
                trusted.push_back(stamps[i]);
                break;
            }
    return trusted.empty() ? stamps : trusted;
}

void VlbiFrames::find_span(const std::vector<VdifHeader>& first_headers) {
    const std::vector<std::int64_t> first = trusted_stamps(first_headers);
    std::uint64_t end = count();
    while (!second_of(header(end - 1)))
        --end;
    const std::vector<std::int64_t> last = trusted_stamps(usable_headers(end - std::min(end, probe_frames), end));
    if (last.back() + disorder_sets < first.front())
        throw InputError(files_.path(), "its last frame is older than its first; give one scan's files, in order");

    first_stamp_ = std::max(std::ranges::min(first), first.front() - disorder_sets);
    const std::int64_t last_stamp = std::min(std::ranges::max(last), last.back() + disorder_sets);
    sets_ = std::max<std::int64_t>(last_stamp - first_stamp_ + 1, 1);
    const std::uint64_t spanned = static_cast<std::uint64_t>(sets_) * threads();
    account_for_lost(files_.path(), "frames", end, spanned, warnings_);
    if (end < count())
        warnings_.push_back(fmt::format("{}: has no valid frame after byte {}, so its last {:.3g}% is left out",
                                        files_.path().string(), end * layout().frame_bytes(),
                                        100 * to_double(count() - end) / to_double(count())));
    if (end > spanned)
        warnings_.push_back(fmt::format("{}: {} frames are invalid, repeated or out of order, and are left out",
                                        files_.path().string(), end - spanned));
}

// Looks at the start of every file and at points between, since reading relies on the order.
void VlbiFrames::check_order() const {
    constexpr std::uint64_t points = 64;
    std::set<std::uint64_t> indices;
    for (std::uint64_t i = 0; i < points; ++i)
        indices.insert(count() / points * i);
    for (const std::uint64_t offset : files_.starts())
        indices.insert(offset / layout().frame_bytes());

    std::int64_t latest = first_stamp_;
    for (const std::uint64_t index : indices) {
        std::vector<std::int64_t> stamps;
        for (const VdifHeader& found : usable_headers(index, index + votes))
            if (const std::optional<std::int64_t> stamp = stamp_of(found))
                stamps.push_back(*stamp);
        if (stamps.size() <= votes / 2)
            continue;
        if (median_of(stamps) + disorder_sets < latest)
            throw InputError(files_.path(), fmt::format("time goes backwards before byte {} of the recording; give one "
                                                        "scan's files, in order",
                                                        index * layout().frame_bytes()));
        latest = std::max(latest, median_of(stamps));
    }
}

std::optional<VlbiFrames::Place> VlbiFrames::unbounded_place(const VdifHeader& header) const {
    const std::optional<std::int64_t> stamp = stamp_of(header);
    if (!stamp)
        return std::nullopt;
    return Place{threads_.at(header.thread()).channel_group, *stamp - first_stamp_};
}

std::optional<VlbiFrames::Place> VlbiFrames::place(const VdifHeader& header) const {
    const std::optional<Place> found = unbounded_place(header);
    return found && found->set >= 0 && found->set < sets_ ? found : std::nullopt;
}

std::uint64_t VlbiFrames::seek(std::int64_t set) const {
    return bisect(count(), [&](std::uint64_t index) {
        const std::optional<Place> found = place_at(index);
        return found ? std::optional(found->set < set) : std::nullopt;
    });
}

} // namespace ozma
