#include "pipeline/run/driver.hpp"

#include "pipeline/compute/shared_memory.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/input/read_buffers.hpp"

namespace ozma {
namespace {

std::set<std::size_t> channel_groups_of(const Axes& axes) {
    std::set<std::size_t> groups;
    for (const Axes::Lane& lane : axes.lanes())
        groups.insert(lane.channel_group);
    return groups;
}

// Those of the gaps that lie in some bytes, counted from there.
std::vector<Gap> gaps_within(std::span<const Gap> gaps, IndexRange bytes) {
    std::vector<Gap> own;
    for (const Gap& gap : gaps)
        if (gap.begin < bytes.end && bytes.first < gap.end)
            own.push_back({gap.buffer, std::max(gap.begin, bytes.first) - bytes.first,
                           std::min(gap.end, bytes.end) - bytes.first});
    return own;
}

} // namespace

Driver::Driver(const Input& input, std::vector<Consumer*> consumers, Backend backend, const ExecutionOptions& execution)
    : input_(input), backend_(std::move(backend)), access_{.reads_tiles = false} {
    MemoryPlan plan(backend_, execution);
    if (const std::uint64_t bytes = ReadBuffers::bytes_of(input_.recording); bytes > 0) {
        plan.fixed += bytes;
        stop_keeping_freed_memory(execution); // any thread may take such a buffer, and any other free it
    }
    bool uploads_all = true;
    for (Consumer* const consumer : consumers) {
        feeds_.push_back({consumer});
        consumer->claim_memory(plan);
        const Consumer::Access own = consumer->access();
        access_.reads_tiles = access_.reads_tiles || own.reads_tiles;
        access_.uploads_tiles = access_.uploads_tiles || own.uploads_tiles;
        access_.slice_samples = std::max(access_.slice_samples, own.slice_samples);
        access_.slice_result_bytes += own.slice_result_bytes;
        access_.uploads_slices = access_.uploads_slices || own.uploads_slices;
        uploads_all =
            uploads_all && (own.uploads_tiles || !own.reads_tiles) && (own.uploads_slices || own.slice_samples == 0);
    }
    if (uploads_all)
        packed_ = input_.recording.packed();
    if (input_.noise && access_.reads_tiles)
        conditioners_
            .emplace(access_.uploads_tiles ? backend_ : Backend{},
                     ConditionerSpec{input_.tiling, *input_.noise, input_.evens_scatter, source().info.sample_format,
                                     access_.uploads_slices},
                     execution.checks())
            .claim_memory(plan);
    const bool has_slices = access_.slice_samples > 0;
    if (has_slices)
        plan_slices(plan);
    plan.per_thread += buffer_bytes(false) + buffer_bytes(true) + if_shared(backend_, buffer_bytes(true));
    const bool wants_time_order = has_slices || !input_.recording.can_seek();
    if (wants_time_order)
        plan_ring(plan);
    for (Consumer* const consumer : consumers)
        consumer->claim_spare_memory(plan, wants_time_order);

    allocation_ = plan.allocate();
    threads_per_read_ = fft::divide_up(execution.cores(), allocation_.readers);
    if (has_slices)
        allocation_.lookahead = std::min(allocation_.lookahead, allocation_.readers + 1);
    if (!input_.recording.can_seek() && !is_in_time_order())
        throw InputError("this job would read the samples more than once, and the source cannot seek; raise --memory");
}

// The plan allows each reader two results. A slice's result is large, so a reader gets only one, together with the
// results of the tiles that cover the same time: hence the half. Two more wait for their commit, or are having it.
void Driver::plan_slices(MemoryPlan& plan) {
    const Axes& axes = input_.tiling.axes();
    const TileShape& tile = input_.tiling.shape();
    const std::size_t lanes = channel_groups_of(axes).size();
    tiles_per_slice_ = fft::divide_up(access_.slice_samples * lanes, tile.samples * tile.lanes);
    slice_bytes_ = lanes * slice_pitch();
    const std::uint64_t result_bytes = access_.slice_result_bytes + tiles_per_slice_ * plan.per_result;
    plan.per_result = result_bytes / 2;
    plan.fixed += 2 * result_bytes;
}

std::size_t Driver::slice_pitch() const {
    constexpr std::size_t cache_line = 64;
    return fft::round_up(source().info.group_bytes(access_.slice_samples), cache_line);
}

// A reader has one task at a time, so slices share its buffer with the tiles, unless only one kind is uploaded.
std::size_t Driver::buffer_bytes(bool is_uploaded) const {
    const TileShape& tile = input_.tiling.shape();
    const bool has_tiles = access_.reads_tiles && access_.uploads_tiles == is_uploaded;
    return std::max(access_.uploads_slices == is_uploaded ? slice_bytes_ : 0,
                    has_tiles ? tile.lanes * source().info.group_bytes(tile.samples) : 0);
}

// The ring must span a tile and the slices that reach into it from both sides. Beyond that, it needs room for one task
// of each reader that is reading. Readers spend most of their time on arithmetic, so half a task each is ample.
// If the ring would take over half of the spare memory, a recording that can seek is read twice instead.
void Driver::plan_ring(MemoryPlan& plan) {
    const Axes& axes = input_.tiling.axes();
    const TileShape& tile = input_.tiling.shape();
    const std::size_t lanes = channel_groups_of(axes).size();
    const std::uint64_t all = axes.recording().samples;
    const std::uint64_t least = std::min<std::uint64_t>(all, tile.samples + 2 * access_.slice_samples);
    const std::uint64_t least_bytes = lanes * source().info.group_bytes(least);
    if (input_.recording.can_seek() && least_bytes > plan.spare() / 2)
        return;
    ring_samples_ = least;
    ring_samples_per_reader_ =
        std::min<std::uint64_t>({tile.samples * tile.lanes / lanes, access_.slice_samples, all - least}) / 2;
    plan.fixed += least_bytes;
    plan.per_thread += lanes * source().info.group_bytes(ring_samples_per_reader_);
}

bool Driver::is_in_time_order() const {
    return std::ranges::all_of(feeds_, [](const Feed& feed) { return feed.consumer->access().in_time_order; });
}

std::uint64_t Driver::first_sample_of(const Tile& tile) const {
    return input_.tiling.axes().runs()[tile.pieces.front().run].first_sample + tile.pieces.front().offset;
}

// Tasks go in the order of their ends. So the shorter kind comes first and reads in parallel, and the longer kind finds
// its samples in the ring. The tiles of one time are spread over that time, so that slices keep coming between them.
std::uint64_t Driver::due_sample_of(const Tile& tile) const {
    const IndexRange lanes = input_.tiling.axes().runs()[tile.pieces.front().run].lanes;
    return first_sample_of(tile) + tile.pieces.front().samples * (tile.lanes.end - lanes.first) / lanes.size();
}

// A device conditions a tile of stored spectra into a buffer of its own, so it can take the tile out of a slice.
bool Driver::can_share(const Task& task, const Slice& slice) const {
    if (task.is_slice || !conditioners_ || !access_.uploads_tiles || !access_.uploads_slices || slice.lanes.size() > 1)
        return false;
    const Tile tile = input_.tiling.tile_at(task.index);
    return tile.pieces.size() == 1 && tile.lanes.size() == 1 && tile.lanes.first == slice.lanes.first &&
           task.first_sample >= slice.samples.first &&
           task.first_sample + tile.pieces.front().samples <= slice.samples.end;
}

// Empty if a segment has all its input already.
std::vector<Driver::Task> Driver::next_round() {
    std::vector<Task> tasks;
    while (std::ranges::none_of(feeds_, [](const Feed& feed) { return feed.is_open && feed.is_fed(); })) {
        Feed* sliced = nullptr; // the feed whose next slice ends first
        const auto next_of = [](const Feed& feed) { return feed.slices[feed.next_slice].samples; };
        for (Feed& feed : feeds_)
            if (feed.next_slice < feed.slices.size() && (sliced == nullptr || next_of(feed).end < next_of(*sliced).end))
                sliced = &feed;
        const auto lead = std::ranges::find_if(feeds_, [](const Feed& feed) { return !feed.tiles.empty(); });
        const std::uint64_t index = lead == feeds_.end() ? 0 : *lead->tiles.begin();
        const Tile tile = lead == feeds_.end() ? Tile{} : input_.tiling.tile_at(index);
        if (lead == feeds_.end() || (sliced != nullptr && next_of(*sliced).end < due_sample_of(tile))) {
            Task task{sliced->next_slice, true, {sliced}, next_of(*sliced).first};
            for (; !tasks.empty() && can_share(tasks.back(), sliced->slices[task.index]); tasks.pop_back())
                task.tiles.insert(task.tiles.begin(), std::move(tasks.back()));
            tasks.push_back(std::move(task));
            ++sliced->next_slice;
            continue;
        }
        Task& task = tasks.emplace_back(Task{index, false, {}, first_sample_of(tile)});
        for (Feed& feed : feeds_)
            if (feed.tiles.erase(index) > 0)
                task.feeds.push_back(&feed);
    }
    return tasks;
}

SampleBuffer& Driver::buffer_of(std::size_t reader, bool is_uploaded) {
    std::unique_ptr<SampleBuffer>& buffer = is_uploaded ? readers_[reader].uploaded : readers_[reader].on_host;
    const Timed timed("start-up: buffers");
    if (!buffer)
        buffer = std::make_unique<SampleBuffer>(is_uploaded ? backend_ : Backend{}, buffer_bytes(is_uploaded));
    return *buffer;
}

// Once the samples are read, the task's turn at the ring ends, so that other readers need not wait for its arithmetic.
std::vector<Consumer::Commit> Driver::run_task(const Task& task, std::size_t place, std::size_t reader) {
    const Timed timed_task("other");
    std::optional<SampleRing::Turn> turn;
    if (ring_)
        turn.emplace(*ring_, place);
    const ReadSamples read = [&](ReadRequest request) {
        const Timed timed("reading");
        request.threads = threads_per_read_;
        return turn ? turn->read(request) : source().read(request);
    };
    const Axes& axes = input_.tiling.axes();
    const RecordingInfo& info = source().info;
    SampleBuffer& buffer = buffer_of(reader, task.is_slice ? access_.uploads_slices : access_.uploads_tiles);

    std::vector<Consumer::Commit> commits;
    if (!task.is_slice) {
        TileBytes bytes = input_.tiling.read(read, task.index, buffer.to_fill(), &info);
        turn.reset();
        buffer.mark_filled(bytes.bytes.size());
        feed_tile(task, std::move(bytes), reader, commits);
        return commits;
    }

    const Slice& slice = task.feeds.front()->slices[task.index];
    if (slice.samples.size() > access_.slice_samples)
        throw std::logic_error("a slice is longer than its consumer said");
    ReadRequest request{info.group_bytes(slice.samples.first), {}, {}};
    for (std::size_t lane = 0; lane < slice.lanes.size(); ++lane) {
        request.channel_groups.push_back(axes.lanes()[slice.lanes.first + lane].channel_group);
        request.buffers.push_back(
            buffer.to_fill().subspan(lane * slice_pitch(), info.group_bytes(slice.samples.size())));
    }
    SliceBytes bytes{request.buffers, read(request), info.sample_format, &buffer};
    turn.reset();
    buffer.mark_filled(slice.lanes.size() * slice_pitch());
    const ReadSamples already_read = [&](const ReadRequest& own) {
        return gaps_within(bytes.gaps, {own.offset - request.offset, own.end() - request.offset});
    };
    for (const Task& tile : task.tiles) {
        const auto own = bytes.lanes.front().subspan(info.group_bytes(tile.first_sample) - request.offset);
        feed_tile(tile, input_.tiling.read(already_read, tile.index, own, &info), reader, commits);
    }
    commits.push_back(task.feeds.front()->consumer->take_slice(task.index, bytes, reader));
    return commits;
}

// The bytes lie in the reader's buffer.
void Driver::feed_tile(const Task& task, TileBytes bytes, std::size_t reader, std::vector<Consumer::Commit>& commits) {
    SampleBuffer& buffer = buffer_of(reader, access_.uploads_tiles);
    std::unique_ptr<Conditioner>& conditioner = readers_[reader].conditioner;
    if (const Timed timed("start-up: buffers"); conditioners_ && !conditioner)
        conditioner = conditioners_->make(buffer);
    Block block(input_.tiling, task.index, std::move(bytes), conditioner ? conditioner->floats() : buffer);
    if (const Timed timed("conditioning"); conditioner)
        conditioner->condition(block);
    for (const Feed* const feed : task.feeds)
        commits.push_back(feed->consumer->take_tile(block, reader));
}

void Driver::run_round(const std::vector<Task>& tasks) {
    if (ring_) {
        // The next segment may begin with the tile that this one ends with.
        std::uint64_t later = tasks.back().first_sample;
        for (const Feed& feed : feeds_) {
            if (!feed.tiles.empty())
                later = std::min(later, first_sample_of(input_.tiling.tile_at(*feed.tiles.begin())));
            if (feed.next_slice < feed.slices.size())
                later = std::min<std::uint64_t>(later, feed.slices[feed.next_slice].samples.first);
        }
        const RecordingInfo& info = source().info;
        std::vector<std::uint64_t> first_bytes;
        for (const Task& task : tasks)
            first_bytes.push_back(info.group_bytes(task.first_sample));
        ring_->expect(std::move(first_bytes), info.group_bytes(later));
    }

    // Tiles and slices each have a lookahead of their own.
    std::vector<std::uint64_t> taken_before;
    std::array<std::vector<std::uint64_t>, 2> places; // of the tiles so far, and of the slices
    for (const Task& task : tasks) {
        std::vector<std::uint64_t>& own = places.at(task.is_slice ? 1 : 0);
        const std::size_t lookahead = allocation_.lookahead * (task.is_slice ? 1 : tiles_per_slice_);
        own.push_back(taken_before.size());
        taken_before.push_back(own.size() > lookahead ? own[own.size() - 1 - lookahead] + 1 : 0);
    }
    const Timed waiting("waiting for readers");
    std::atomic<std::size_t> started = 0;
    run_in_order(
        tasks.size(),
        {.threads = allocation_.readers, .taken_before = [&](std::uint64_t task) { return taken_before[task]; }},
        [&] { return [&, reader = started++](std::uint64_t place) { return run_task(tasks[place], place, reader); }; },
        [](const std::vector<Consumer::Commit>& commits) {
            const Timed timed("joining results");
            for (const Consumer::Commit& commit : commits)
                if (commit)
                    commit();
        });
}

void Driver::run(const Observer& observer, const std::function<void()>& on_ready) {
    if (!allocation_.notice.empty())
        observer.notice(allocation_.notice);
    readers_.resize(allocation_.readers);
    for (const Feed& feed : feeds_) {
        const Timed timed("start-up: stages");
        feed.consumer->start(allocation_);
    }
    on_ready();
    if (ring_samples_ > 0)
        ring_.emplace(
            source(), channel_groups_of(input_.tiling.axes()),
            std::min(input_.recording.info.samples, ring_samples_ + allocation_.readers * ring_samples_per_reader_));

    const auto open_next = [](Feed& feed) {
        std::optional<Segment> segment = feed.consumer->next_segment();
        feed = {feed.consumer, segment.has_value()};
        if (segment) {
            feed.tiles.insert(segment->tiles.begin(), segment->tiles.end());
            feed.slices = std::move(segment->slices);
        }
    };
    std::ranges::for_each(feeds_, open_next);
    while (std::ranges::any_of(feeds_, &Feed::is_open)) {
        if (const std::vector<Task> tasks = next_round(); !tasks.empty())
            run_round(tasks);
        for (Feed& feed : feeds_)
            if (feed.is_open && feed.is_fed()) {
                feed.consumer->end_segment();
                open_next(feed);
            }
    }
}

} // namespace ozma
