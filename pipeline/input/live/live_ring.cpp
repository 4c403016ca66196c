#include "pipeline/input/live/live_ring.hpp"

#include "pipeline/core/machine.hpp"
#include "pipeline/core/number.hpp"

#include <cstring>

namespace ozma {
namespace {

// Eight samples are whole bytes in any format.
constexpr std::uint64_t down_to_bytes(std::uint64_t samples) {
    return samples / 8 * 8;
}

constexpr std::uint64_t up_to_bytes(std::uint64_t samples) {
    return down_to_bytes(samples + 7);
}

std::uint64_t most_backlog_bytes() {
    return physical_memory_bytes() / 4;
}

void blank(std::span<std::byte> bytes, bool as_spectra) {
    std::ranges::fill(bytes, as_spectra ? std::byte{0xFF} : std::byte{0}); // a float of all ones is NaN
}

} // namespace

LiveRing::LiveRing(const RecordingInfo& info, std::uint64_t spared_samples)
    : channel_groups_(info.channel_groups), step_bits_(info.step_bits()),
      bytes_per_s_(info.sample_rate_hz * to_double(step_bits_ * channel_groups_) / 8),
      holds_spectra_(info.spectra.has_value()),
      block_samples_(samples_in(static_cast<std::uint64_t>(std::clamp(bytes_per_s_ / 16, 0x1p16, 0x1p23)))),
      block_bytes_(bytes_of(block_samples_)), capacity_(samples_in(most_backlog_bytes())),
      backlog_end_(std::min(spared_samples, capacity_)) {}

std::uint64_t LiveRing::samples_in(std::uint64_t all_groups_bytes) const {
    return up_to_bytes(8 * all_groups_bytes / (step_bits_ * channel_groups_) + 1);
}

// Both ends of the ring lie within blocks, and the writer is ahead.
std::size_t LiveRing::most_blocks() const {
    return capacity_ / block_samples_ + 3;
}

LiveRing::Block LiveRing::take_block(std::uint64_t number) {
    std::unique_lock lock(mutex_);
    Block block;
    if (spare_blocks_.empty()) {
        lock.unlock();
        block = std::make_shared<PageBuffer>(block_bytes_ * channel_groups_);
        lock.lock();
    } else {
        block = std::move(spare_blocks_.back());
        spare_blocks_.pop_back();
    }
    return blocks_[number] = block;
}

std::span<std::byte> LiveRing::room(std::size_t channel_group, std::uint64_t offset, std::uint64_t bytes) {
    const std::uint64_t number = offset / block_bytes_;
    const std::size_t within = offset % block_bytes_;
    const auto found = blocks_.find(number);
    PageBuffer& block = found != blocks_.end() ? *found->second : *take_block(number);
    return block.bytes().subspan(channel_group * block_bytes_ + within, std::min(bytes, block_bytes_ - within));
}

void LiveRing::write(std::size_t channel_group, std::uint64_t offset, std::span<const std::byte> bytes) {
    for (std::size_t done = 0; done < bytes.size();) {
        const std::span<std::byte> place = room(channel_group, offset + done, bytes.size() - done);
        std::memcpy(place.data(), &bytes[done], place.size());
        done += place.size();
    }
}

// The record takes at most a sixtieth of the samples' memory. Once it is full, what lies between two losses is lost
// too.
void LiveRing::record_losses() {
    const std::size_t most_losses = 1024 + bytes_of(end_ - first_) / 1024;
    for (const auto& [channel_group, bytes] : new_losses_) {
        std::deque<IndexRange>& losses = losses_[channel_group];
        if (losses.empty() || (losses.back().end < bytes.first && losses.size() < most_losses))
            losses.push_back({bytes.first, bytes.first});
        lost_bytes_ += bytes.end - losses.back().end;
        losses.back().end = bytes.end;
    }
    new_losses_.clear();
}

void LiveRing::drop_oldest(bool is_replay) {
    if (end_ <= capacity_ + (has_started_ ? backlog_end_ : 0))
        return;
    first_ = std::max(first_, down_to_bytes(is_replay ? std::min(end_ - capacity_, released_) : end_ - capacity_));
    while (!blocks_.empty() && blocks_.begin()->first < first_ / block_samples_) {
        Block block = std::move(blocks_.extract(blocks_.begin()).mapped());
        if (block.use_count() == 1 && blocks_.size() + spare_blocks_.size() < most_blocks())
            spare_blocks_.push_back(std::move(block));
    }
    for (auto& [channel_group, losses] : losses_)
        while (!losses.empty() && losses.front().end <= bytes_of(first_))
            losses.pop_front();
}

std::uint64_t LiveRing::replay_limit() const {
    constexpr std::uint64_t bytes_before_start = std::uint64_t{4} << 20;
    return has_started_ ? up_to_bytes(released_ + capacity_) : samples_in(bytes_before_start);
}

bool LiveRing::publish(std::uint64_t end, bool is_replay) {
    std::unique_lock lock(mutex_);
    record_losses();
    while (end_ < end) {
        changed_.wait(lock, [&] { return !is_replay || is_stopped_ || end_ < replay_limit(); });
        if (is_replay && end_ >= replay_limit())
            return false;
        end_ = is_replay ? std::min(end, replay_limit()) : end;
        drop_oldest(is_replay);
        if (end_ >= awaited_end_) {
            awaited_end_ = std::numeric_limits<std::uint64_t>::max();
            changed_.notify_all();
        }
    }
    return true;
}

void LiveRing::finish(std::optional<std::string> failure) {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    failure_ = std::move(failure);
    changed_.notify_all();
}

void LiveRing::start(std::uint64_t samples) {
    const std::lock_guard lock(mutex_);
    capacity_ = up_to_bytes(std::max<std::uint64_t>(samples, 1));
    backlog_end_ = std::max(backlog_end_, end_);
    has_started_ = true;
    changed_.notify_all();
}

void LiveRing::allocate_ahead() {
    constexpr double fast_bytes_per_s = 2e8;
    std::unique_lock lock(mutex_);
    while (bytes_per_s_ > fast_bytes_per_s && !has_ended_ && !is_stopped_ &&
           blocks_.size() + spare_blocks_.size() < most_blocks()) {
        lock.unlock();
        Block block = std::make_shared<PageBuffer>(block_bytes_ * channel_groups_);
        lock.lock();
        spare_blocks_.push_back(std::move(block));
    }
}

void LiveRing::release(std::uint64_t sample) {
    const std::lock_guard lock(mutex_);
    released_ = std::max(released_, sample);
    changed_.notify_all();
}

void LiveRing::stop() {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
    changed_.notify_all();
}

LiveInput::Arrived LiveRing::wait_for(std::uint64_t end, std::chrono::milliseconds patience) const {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, patience, [&] {
        awaited_end_ = std::min(awaited_end_, end);
        return end_ >= end || has_ended_;
    });
    return {{first_, end_}, has_ended_, failure_, backlog_end_};
}

std::vector<Gap> LiveRing::read(std::uint64_t offset, const ReadRequest& request) const {
    const IndexRange wanted{offset + request.offset, offset + request.end()};
    std::vector<Gap> gaps;
    const auto add_gap = [&](std::size_t buffer, std::uint64_t first, std::uint64_t end) {
        if (first < end)
            gaps.push_back({buffer, first - wanted.first, end - wanted.first});
    };

    std::unique_lock lock(mutex_);
    const IndexRange held{std::clamp(bytes_of(first_), wanted.first, wanted.end),
                          std::clamp(bytes_of(end_), wanted.first, wanted.end)};
    for (std::size_t i = 0; i < request.buffers.size(); ++i) {
        add_gap(i, wanted.first, held.first);
        if (const auto found = losses_.find(request.channel_groups[i]); found != losses_.end())
            for (auto loss = std::ranges::upper_bound(found->second, held.first, {}, &IndexRange::end);
                 loss != found->second.end() && loss->first < held.end; ++loss)
                add_gap(i, std::max(loss->first, held.first), std::min(loss->end, held.end));
        add_gap(i, held.end, wanted.end);
    }
    std::vector<std::pair<std::uint64_t, Block>> blocks(
        blocks_.lower_bound(held.first / block_bytes_),
        blocks_.lower_bound((held.end + block_bytes_ - 1) / block_bytes_));
    lock.unlock();

    for (const auto& [number, block] : blocks) {
        const std::uint64_t first = std::max(held.first, number * block_bytes_);
        const std::uint64_t end = std::min(held.end, (number + 1) * block_bytes_);
        for (std::size_t i = 0; i < request.buffers.size() && first < end; ++i)
            std::memcpy(&request.buffers[i][first - wanted.first],
                        &block->bytes()[request.channel_groups[i] * block_bytes_ + first % block_bytes_], end - first);
    }
    for (const Gap& gap : gaps)
        blank(request.buffers[gap.buffer].first(gap.end).subspan(gap.begin), holds_spectra_);

    lock.lock(); // so that the copying is over before the writer finds a block free
    blocks.clear();
    return gaps;
}

std::uint64_t LiveRing::lost_samples() const {
    const std::lock_guard lock(mutex_);
    return lost_bytes_ * 8 / (step_bits_ * channel_groups_);
}

} // namespace ozma
