#include "pipeline/input/live/frame_assembler.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/input/vlbi/vlbi_recording.hpp"

#include <fmt/core.h>

#include <utility>

namespace ozma {
namespace {

std::int64_t reordering_sets(const VlbiFrames& frames, FrameAssembler::Path path) {
    constexpr double network_disorder_s = 0.02;
    const double by_time = path == FrameAssembler::Path::network ? frames.frames_per_second() * network_disorder_s : 0;
    return std::max(2 * VlbiFrames::disorder_sets, static_cast<std::int64_t>(std::min(by_time, 16384.0)));
}

} // namespace

const VlbiFrames& frames_of(const Recording& recording) {
    return dynamic_cast<const VlbiRecording&>(recording).frames();
}

void forget_frame_warnings(RecordingInfo& info, const VlbiFrames& frames) {
    for (const std::string& warning : frames.warnings())
        std::erase(info.warnings, warning);
}

FrameAssembler::FrameAssembler(const VlbiFrames& frames, Path path, Reception& reception)
    : frames_(frames), path_(path), reception_(reception), window_(reordering_sets(frames, path)),
      rows_(std::bit_ceil(static_cast<std::size_t>(8 * window_))), arrived_(rows_.size() * frames.threads()),
      epochs_(frames.threads()), now_s_(reception.now().steady_s), greatest_lead_s_(lead_s(frames.sets())) {}

std::size_t FrameAssembler::row_of(std::int64_t set) const {
    return static_cast<std::size_t>(set) & (rows_.size() - 1);
}

bool FrameAssembler::has_arrived(VlbiFrames::Place place) const {
    const std::size_t row = row_of(place.set);
    return rows_[row].set == place.set && arrived_[row * frames_.threads() + place.channel_group];
}

// The rate is wrong if second after second has too many frames.
void FrameAssembler::check_frame_number(const VdifHeader& header) {
    constexpr std::size_t enough_seconds = 3;
    if (header.frame_number() < frames_.frames_per_second() || header.second() == overfull_second_)
        return;
    overfull_seconds_ = header.second() == overfull_second_ + 1 ? overfull_seconds_ + 1 : 1;
    overfull_second_ = header.second();
    if (overfull_seconds_ >= enough_seconds)
        throw InputError(fmt::format("the stream has more than the {} frames a second of its sample rate; give the "
                                     "right one with --sample-rate",
                                     frames_.frames_per_second()));
}

std::optional<VlbiFrames::Place> FrameAssembler::place_of(const VdifHeader& header) {
    if (!header.same_layout(frames_.layout()) ||
        (path_ == Path::network && header.station() != frames_.layout().station()))
        return std::nullopt;
    std::optional<VlbiFrames::Place> place = frames_.unbounded_place(header);
    if (!place) {
        check_frame_number(header);
        return std::nullopt;
    }
    // A sender that starts again may count its seconds from a later half year.
    std::optional<std::chrono::sys_days>& epoch = epochs_[place->channel_group];
    if (!epoch && std::abs(place->set - unsettled_) <= frames_.sets() + window_)
        epoch = header.epoch();
    if (epoch && header.epoch() != *epoch)
        place->set += std::llround(
            std::clamp(seconds_between(*epoch, header.epoch()) * frames_.frames_per_second(), -0x1p50, 0x1p50));
    return place;
}

void FrameAssembler::add(std::span<const std::byte> frame) {
    const VdifHeader header = frames_.header_of(frame);
    if (header.invalid() || is_filler(frame)) // it counts as lost when its set is settled
        return;
    const std::optional<VlbiFrames::Place> place = place_of(header);
    if (!place)
        return reception_.count(&StreamFaults::foreign_packets);
    const double behind = to_double(unsettled_ - place->set);
    if (place->set > newest_ + window_ || behind > std::max(to_double(rows_.size()), 2 * frames_.frames_per_second()))
        return add_far(*place, frame);
    if (run_ && place->set >= unsettled_) {
        drop_held();
        run_.reset();
    }
    put(*place, frame);
}

void FrameAssembler::put(VlbiFrames::Place place, std::span<const std::byte> frame) {
    if (place.set >= 0 && has_arrived(place))
        return reception_.count(&StreamFaults::repeated_packets);
    if (place.set < unsettled_)
        return reception_.count(&StreamFaults::late_packets);
    settle_until(place.set - window_ + 1);
    newest_ = std::max(newest_, place.set);
    latest_ = {latest_[1], place.set};

    const std::size_t threads = frames_.threads();
    const std::size_t row = row_of(place.set);
    if (rows_[row].set != place.set) {
        rows_[row] = {place.set, 0};
        std::fill_n(arrived_.begin() + static_cast<std::ptrdiff_t>(row * threads), threads, false);
    }
    ++rows_[row].frames;
    arrived_[row * threads + place.channel_group] = true;
    const std::span<const std::byte> payload = frame.last(frames_.payload_bytes());
    reception_.ring.write(place.channel_group, static_cast<std::uint64_t>(place.set) * payload.size(), payload);
    settle_until(unsettled_);
}

// How far a set's time is ahead of the clock, but for a constant.
double FrameAssembler::lead_s(std::int64_t set) const {
    return to_double(set) / frames_.frames_per_second() - now_s_;
}

// After an outage, a sender has advanced as far as the clock has. A pipe may replay a recording with pauses.
bool FrameAssembler::is_plausible(std::int64_t set) const {
    return lead_s(set) <= greatest_lead_s_ + (path_ == Path::network ? 2 : 3600);
}

void FrameAssembler::add_far(VlbiFrames::Place place, std::span<const std::byte> frame) {
    constexpr double clock_was_set_s = 3; // of a sender whose stamps stay implausible
    const std::size_t enough_frames = std::max<std::size_t>(8, 4 * frames_.threads());
    if (!run_ || std::abs(place.set - run_->set) > window_) {
        drop_held();
        run_ = Run{place.set, 0, now_s_};
    }
    run_->set = place.set;
    const bool is_run = ++run_->frames >= enough_frames;
    const bool has_lasted = is_run && now_s_ - run_->since_s > clock_was_set_s;
    if (place.set < unsettled_) {
        if (has_lasted)
            throw InputError(fmt::format("the stream's time stamps went back by {:.6g} s; start again",
                                         to_double(unsettled_ - place.set) / frames_.frames_per_second()));
        return reception_.count(&StreamFaults::foreign_packets);
    }
    if (held_places_.size() == enough_frames)
        drop_held();
    held_places_.push_back(place);
    held_frames_.insert(held_frames_.end(), frame.begin(), frame.end());
    if (has_lasted || (is_run && is_plausible(place.set)))
        follow_held();
}

void FrameAssembler::follow_held() {
    const std::size_t frame_bytes = frames_.layout().frame_bytes();
    for (std::size_t i = 0; i < held_places_.size(); ++i)
        put(held_places_[i], std::span(held_frames_).subspan(i * frame_bytes, frame_bytes));
    held_places_.clear();
    held_frames_.clear();
    run_.reset();
}

void FrameAssembler::drop_held() {
    reception_.count(&StreamFaults::foreign_packets, held_places_.size());
    held_places_.clear();
    held_frames_.clear();
}

void FrameAssembler::lose(std::size_t channel_group, std::int64_t first, std::int64_t end) {
    const std::size_t bytes = frames_.payload_bytes();
    reception_.ring.lose(channel_group,
                         {static_cast<std::size_t>(first) * bytes, static_cast<std::size_t>(end) * bytes});
    reception_.count(&StreamFaults::lost_packets, static_cast<std::uint64_t>(end - first));
}

// Also settles the whole sets that follow.
void FrameAssembler::settle_until(std::int64_t end) {
    const auto is_whole = [&](std::int64_t set) {
        return rows_[row_of(set)].set == set && rows_[row_of(set)].frames == frames_.threads();
    };
    while (unsettled_ < end || is_whole(unsettled_)) {
        const std::int64_t next = unsettled_ > newest_ ? end : unsettled_ + 1;
        for (std::size_t group = 0; group < frames_.threads() && !is_whole(unsettled_); ++group)
            if (!has_arrived({group, unsettled_}))
                lose(group, unsettled_, next);
        unsettled_ = next;
    }
}

bool FrameAssembler::publish() {
    constexpr double patience_s = 0.15; // for a missing frame, where the window is slow to pass
    greatest_lead_s_ = std::max(greatest_lead_s_, lead_s(unsettled_));
    now_s_ = reception_.now().steady_s;
    if (path_ == Path::network && now_s_ >= overdue_at_s_) {
        settle_until(std::exchange(overdue_, std::min(latest_[0], latest_[1])));
        overdue_at_s_ = now_s_ + patience_s;
    }
    return reception_.publish(static_cast<std::uint64_t>(unsettled_) * frames_.frame_samples());
}

void FrameAssembler::finish() {
    if (held_places_.size() > 1 && is_plausible(held_places_.back().set))
        follow_held();
    drop_held();
    settle_until(newest_ + 1);
    publish();
}

} // namespace ozma
