#include "pipeline/run/sample_ring.hpp"

#include <cstring>

namespace ozma {

// Eight samples are a whole number of bytes, so the ring's end never cuts a sample.
SampleRing::SampleRing(const Recording& recording, const std::set<std::size_t>& groups, std::uint64_t capacity_samples)
    : recording_(recording), capacity_(recording.info.group_bytes((capacity_samples + 7) / 8 * 8)) {
    for (const std::size_t group : groups)
        groups_.emplace(group, Group{PageBuffer(capacity_)});
}

void SampleRing::expect(std::vector<std::uint64_t> first_bytes, std::uint64_t later_byte) {
    const std::lock_guard lock(mutex_);
    begun_.assign(first_bytes.size(), false);
    finished_.assign(first_bytes.size(), false);
    oldest_ = 0;
    floors_ = std::move(first_bytes);
    floors_.push_back(later_byte);
    for (std::size_t task = finished_.size(); task-- > 0;)
        floors_[task] = std::min(floors_[task], floors_[task + 1]);
    raise_floor();
}

void SampleRing::finish(std::size_t task) {
    const std::lock_guard lock(mutex_);
    begun_[task] = finished_[task] = true;
    while (oldest_ < finished_.size() && finished_[oldest_])
        ++oldest_;
    raise_floor();
    changed_.notify_all();
}

void SampleRing::raise_floor() {
    floor_ = std::max(floor_, floors_[oldest_]);
    for (auto& [index, group] : groups_)
        group.pieces.erase(group.pieces.begin(), group.pieces.upper_bound(floor_));
}

// An earlier task that has begun has already taken or claimed its bytes.
std::uint64_t SampleRing::first_wanted_by_others(std::size_t task) const {
    std::size_t other = oldest_;
    while (other <= task && begun_[other])
        ++other;
    return std::max(floor_, floors_[other]);
}

// Also claims the missing bytes that the ring keeps, so that other tasks wait for them.
SampleRing::Division SampleRing::divide(std::size_t task, const ReadRequest& request) {
    begun_[task] = true;
    const std::uint64_t first_kept = first_wanted_by_others(task);
    Division division;
    for (std::size_t buffer = 0; buffer < request.buffers.size(); ++buffer) {
        auto& pieces = groups_.at(request.channel_groups[buffer]).pieces;
        const auto lack = [&](Range range) {
            if (range.first >= range.second)
                return;
            Portion& portion = division.missing[range].emplace_back(Portion{buffer, range, nullptr});
            if (const Range kept{std::max(range.first, first_kept), std::min(range.second, floor_ + capacity_)};
                kept.first < kept.second)
                pieces[kept.second] = portion.piece = std::make_shared<Piece>(Piece{kept});
        };
        std::uint64_t next = request.offset;
        for (auto entry = pieces.upper_bound(next); entry != pieces.end(); ++entry) {
            const Range piece = entry->second->range;
            const Range held{std::max({next, piece.first, floor_}), std::min(request.end(), piece.second)};
            if (held.first >= held.second)
                break;
            lack({next, held.first});
            division.held.push_back({buffer, held, entry->second});
            next = held.second;
        }
        lack({next, request.end()});
    }
    return division;
}

void SampleRing::copy(const ReadRequest& request, std::size_t buffer, Range range, bool into_ring) {
    std::byte* const ring = groups_.at(request.channel_groups[buffer]).ring.bytes().data();
    for (std::uint64_t first = range.first, size = 0; first < range.second; first += size) {
        size = std::min(range.second - first, capacity_ - first % capacity_);
        std::byte* const own = &request.buffers[buffer][first - request.offset];
        std::byte* const shared = ring + first % capacity_;
        std::memcpy(into_ring ? shared : own, into_ring ? own : shared, size);
    }
}

// The portions all have the same range.
void SampleRing::read_missing(const ReadRequest& request, std::span<const Portion> portions, std::vector<Gap>& gaps) {
    const auto [first, end] = portions.front().range;
    const std::size_t skipped = first - request.offset;
    ReadRequest own{first, {}, {}, request.threads};
    for (const Portion& portion : portions) {
        own.channel_groups.push_back(request.channel_groups[portion.buffer]);
        own.buffers.push_back(request.buffers[portion.buffer].subspan(skipped, end - first));
    }
    for (const Gap& gap : recording_.read(own)) {
        gaps.push_back({portions[gap.buffer].buffer, skipped + gap.begin, skipped + gap.end});
        if (Piece* const piece = portions[gap.buffer].piece.get())
            piece->gaps.emplace_back(first + gap.begin, first + gap.end);
    }
    for (const Portion& portion : portions)
        if (portion.piece)
            copy(request, portion.buffer, portion.piece->range, true);
    const std::lock_guard lock(mutex_);
    for (const Portion& portion : portions)
        if (portion.piece)
            portion.piece->is_ready = true;
    changed_.notify_all();
}

std::vector<Gap> SampleRing::read(std::size_t task, const ReadRequest& request) {
    const auto wait_until = [&](std::unique_lock<std::mutex>& lock, auto condition) {
        changed_.wait(lock, [&] { return failure_ || condition(); });
        if (failure_)
            std::rethrow_exception(failure_);
    };
    std::vector<Gap> gaps;
    try {
        std::unique_lock lock(mutex_);
        wait_until(lock,
                   [&] { return task == oldest_ || (recording_.can_seek() && request.end() <= floor_ + capacity_); });
        const Division division = divide(task, request);
        lock.unlock();

        for (const auto& entry : division.missing)
            read_missing(request, entry.second, gaps);
        for (const Portion& portion : division.held) {
            lock.lock();
            wait_until(lock, [&] { return portion.piece->is_ready; });
            lock.unlock();
            copy(request, portion.buffer, portion.range, false);
            for (const Range& gap : portion.piece->gaps)
                if (const Range own{std::max(gap.first, portion.range.first),
                                    std::min(gap.second, portion.range.second)};
                    own.first < own.second)
                    gaps.push_back({portion.buffer, own.first - request.offset, own.second - request.offset});
        }
    } catch (...) { // other tasks may be waiting for what this one claimed
        const std::lock_guard lock(mutex_);
        failure_ = std::current_exception();
        changed_.notify_all();
        throw;
    }
    return gaps;
}

} // namespace ozma
