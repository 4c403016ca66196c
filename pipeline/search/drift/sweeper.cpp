#include "pipeline/search/drift/sweeper.hpp"

#include "pipeline/core/timings.hpp"
#include "pipeline/input/scratch_file.hpp"
#include "pipeline/input/unpacker.hpp"
#include "pipeline/search/drift/dips.hpp"
#include "pipeline/stages/track_sum/device_window.hpp"
#include "pipeline/stages/track_sum/host_window.hpp"
#include "pipeline/stages/track_sum/row_maker.hpp"

namespace ozma::drift {
namespace {

constexpr std::size_t usual_tile_bytes = std::size_t{16} << 20;
constexpr std::size_t most_tile_bytes = std::size_t{64} << 20;
// A window that holds more than one tile's lanes gains only by giving more threads work.
constexpr std::uint64_t ample_window_bytes = std::uint64_t{256} << 20;
// On a GPU, each place of the window costs some rounds of small launches, during which nothing is read.
constexpr std::uint64_t ample_device_bytes = std::uint64_t{8} << 30;
// Pinning the memory of a thread that feeds a GPU pays only if it reads about this much.
constexpr std::uint64_t bytes_per_feeder = std::uint64_t{256} << 20;
constexpr std::uint64_t fewest_feeders = 4;

// Marks the streams whose samples vary. A disconnected polarization is constant, and must not count as noise.
std::vector<std::uint8_t> live_streams(const Axes& axes, const SampleBuffer& buffer,
                                       std::span<const std::uint32_t> frames) {
    const RecordingInfo& info = axes.recording();
    const std::size_t streams = info.group_streams();
    if (streams == 1)
        return {1};
    constexpr std::size_t run = 64;
    const Unpacker unpacker(info.sample_format);
    const std::size_t parts = info.sample_format.parts();
    std::vector<float> values(run * parts);
    std::vector<std::uint8_t> live(streams);
    for (std::size_t stream = 0; stream < streams; ++stream)
        for (std::size_t i = 0; i < frames.size() && live[stream] == 0; ++i)
            for (std::size_t time = 0; time < axes.fft_size() && live[stream] == 0; time += run) {
                unpacker.unpack(buffer.on_host(), (frames[i] * axes.fft_size() + time) * streams + stream, streams,
                                values);
                live[stream] =
                    std::ranges::equal(std::span(values).subspan(parts), std::span(values).first(values.size() - parts))
                        ? 0
                        : 1;
            }
    return live;
}

template <typename Ranges>
double columns_in(const Ranges& ranges) {
    double columns = 0;
    for (const WorkRange& range : ranges)
        columns += to_double(range.own.size());
    return columns;
}

} // namespace

TileShape tile_shape(const Axes& stream_axes, const Grid& grid, bool may_be_short) {
    const RecordingInfo& info = stream_axes.recording();
    TileShape shape = search_tile_shape(stream_axes);
    while (may_be_short && info.group_bytes(shape.samples) > usual_tile_bytes && shape.samples > stream_axes.fft_size())
        shape.samples /= 2;
    shape.samples = std::max(shape.samples, grid.row_spectra * grid.axes.fft_size());
    shape.fewest_samples = std::min(shape.fewest_samples, grid.axes.fft_size());
    shape.lanes = std::clamp<std::size_t>(most_tile_bytes / info.group_bytes(shape.samples), 1, shape.lanes);
    shape.joins_runs = false;
    return shape;
}

Sweeper::Sweeper(const StreamPlan& stream, const TrackPlan& plan, const TileMap& map, Work work)
    : stream_(stream), plan_(plan), map_(map), work_(std::move(work)),
      findings_(work_.findings.own.at<DriftFindings>()) {}

Consumer::Access Sweeper::access() const {
    const bool can_spill = !work_.backend.device && stream_.tiling.shape().lanes >= stream_.axes.lanes().size();
    return {.uploads_tiles = work_.backend.device != nullptr, .in_time_order = capacity_ >= all_columns() || can_spill};
}

void Sweeper::claim_memory(MemoryPlan& memory) {
    const fft::Device* const device = work_.backend.device.get();
    const std::uint64_t least_bytes = plan_.bytes(least_capacity());
    memory.way_to_less = plan_.stored() ? "lower --max-drift or choose fewer --channels"
                                        : "raise --resolution, lower --max-drift or choose fewer --channels";
    if (!work_.execution.memory_bytes && least_bytes > memory.default_limit)
        throw MemoryError(
            fmt::format("this job needs over {} MB of memory; allow that with --memory, or", least_bytes / 1'000'000),
            memory.way_to_less, least_bytes);
    memory.allow_for_idle_drivers();
    memory.fixed += plan_.memory_bytes() + (is_window_on_host() ? least_bytes : 0);
    // The cutouts around the crossings that are being examined.
    memory.need_scratch(cut_batch_bytes + static_cast<std::uint64_t>(to_double(plan_.rows * sizeof(float)) * 2.5 *
                                                                     surroundings * plan_.cell(plan_.max_slope)));
    if (device == nullptr || work_.execution.verify)
        memory.per_thread += RowMaker::memory_bytes(plan_) + TrackSums::memory_bytes(plan_);
    if (device == nullptr)
        return;
    if (plan_.stored()) { // a tile's levels, pinned and not; and a spectrum with its level, if it has edges
        memory.per_thread += 4 * stream_.tiling.buffer_bytes() / level_blocks(plan_).size;
        memory.need_scratch(2 * plan_.axes.bins() * sizeof(float));
    }
    memory.fixed += device_window_bytes(*device, plan_) + check_bytes(plan_, work_.execution.checks());
    if (device_capacity(*device, plan_) < least_capacity())
        throw DeviceError("it has too little memory for this drift search");
}

void Sweeper::claim_spare_memory(MemoryPlan& memory, bool keep_time_order) {
    const std::size_t tile_columns =
        stream_.tiling.shape().lanes * plan_.axes.recording().group_channels *
        (plan_.axes.bins() * plan_.bin_columns + 2 * static_cast<std::size_t>(plan_.margin));
    const std::uint64_t ample_bytes =
        is_window_on_host() ? ample_window_bytes
                            : std::min<std::uint64_t>(ample_device_bytes, work_.backend.device->memory_bytes() / 8);
    const std::size_t ample = std::max<std::size_t>(tile_columns + plan_.least_window(), ample_bytes / plan_.bytes(1));
    capacity_ = keep_time_order ? all_columns() : std::min(all_columns(), ample);
    if (work_.backend.device)
        capacity_ = std::min(capacity_, device_capacity(*work_.backend.device, plan_));

    // Few jobs fill their list of candidates, so the list gets at most half of what is spare, and refuses no job.
    if (work_.execution.memory_bytes)
        memory.fixed += std::min(CandidateList::memory_bytes(stream_.settings), memory.spare() / 2);
    const bool only_feeds = !is_window_on_host() && !work_.execution.verify;
    memory.want_readers(only_feeds ? std::max(plan_.axes.bytes() / bytes_per_feeder, fewest_feeders)
                                   : work_.execution.cores() + 1);
    if (!is_window_on_host())
        return;

    // Extra threads get up to two thirds of the spare memory, or all of it if a second thread needs that. The window
    // gets the rest.
    const std::uint64_t spare = memory.spare();
    const std::uint64_t second_thread = memory.thread_bytes() <= spare ? memory.thread_bytes() : 0;
    const std::uint64_t for_threads =
        std::min((work_.execution.cores() - 1) * memory.thread_bytes(), std::max(spare * 2 / 3, second_thread));
    capacity_ = std::min<std::uint64_t>(capacity_, least_capacity() + (spare - for_threads) / plan_.bytes(1));
    memory.fixed += plan_.bytes(capacity_ - least_capacity());
}

void Sweeper::start(const Allocation& allocation) {
    team_.emplace(allocation.cores);
    if (fft::Device* const device = work_.backend.device.get())
        power_window_ =
            with_checks(make_device_window(*device, plan_, capacity_), plan_, work_.execution.checks(), team_->size());
    else
        power_window_ = std::make_unique<HostPowerWindow>(plan_, capacity_, team_->size(),
                                                          scratch_folder(work_.execution.scratch_folder));
    fillers_.resize(allocation.readers);
    candidates_.emplace(plan_, stream_.settings, findings_);
    all_borders_ = map_.borders();
    own_columns_ = columns_in(WorkRange::of(plan_, work_.part));
    std::ranges::copy(WorkRange::of(plan_, work_.part, findings_.done), std::back_inserter(ranges_));
    columns_left_ = columns_in(ranges_);
}

void Sweeper::begin_range() {
    const Columns read = ranges_.front().read;
    borders_.assign(all_borders_.begin(), std::ranges::lower_bound(all_borders_, read.end));
    borders_.push_back(read.end);
    coverage_.emplace(plan_, ranges_.front().time_segment);
    window_ = loading_ = {read.first, read.first};
    power_window_->move_to(window_);
}

std::optional<Column> Sweeper::unreachable_border() const {
    const Column next = *std::ranges::upper_bound(borders_, window_.end);
    return next > window_.first + static_cast<Column>(capacity_) ? std::optional(next) : std::nullopt;
}

// Extends the window over the spilled columns, or else to the last border that it can reach, or else as far as it can.
void Sweeper::advance_window() {
    const Column farthest = window_.first + static_cast<Column>(capacity_);
    window_.end = loading_.end > window_.end ? std::min(loading_.end, farthest)
                  : unreachable_border()     ? farthest
                                             : *(std::ranges::upper_bound(borders_, farthest) - 1);
    power_window_->move_to(window_);
    coverage_->drop_before(window_.first);
}

std::optional<Segment> Sweeper::next_segment() {
    if (ranges_.empty()) {
        power_window_->finish();
        return std::nullopt;
    }
    if (!coverage_)
        begin_range();
    searched_ = window_.end;
    loading_.first = loading_.end;
    const std::optional<Column> border = unreachable_border();
    spills_ = border && loading_.end == window_.end && power_window_->spill({loading_.end, *border});
    if (!spills_)
        advance_window();
    loading_.end = spills_ ? *border : std::max(loading_.end, window_.end);

    Segment segment;
    if (!loading_.empty())
        segment.tiles = map_.tiles_for(ranges_.front().time_segment, loading_);
    tiles_ = segment.tiles.size();
    tiles_done_ = 0;
    return segment;
}

Consumer::Commit Sweeper::take_tile(Block& block, std::size_t reader) {
    const Timed timed("drift: rows");
    const IndexRange rows = plan_.time_segments[ranges_.front().time_segment];
    if (!fillers_[reader])
        fillers_[reader] = power_window_->make_filler();
    std::vector<FilledBatch> batches;
    for (const LoadedLane& lane : block.lanes(plan_.axes)) {
        RowBatch batch{.rows = {}, .channels = map_.channels_of(lane.lane, loading_), .live = {}};
        for (const std::uint32_t frame : lane.frames) {
            const std::uint64_t row = lane.spectrum_of(frame) / plan_.row_spectra;
            if (row < rows.first || row >= rows.end)
                continue;
            if (batch.rows.empty() || batch.rows.back().row != row - rows.first)
                batch.rows.push_back({row - rows.first, {}});
            batch.rows.back().frames.push_back(frame);
        }
        if (batch.rows.empty() || batch.channels.empty())
            continue;
        batch.live = live_streams(plan_.axes, block.buffer, lane.frames);
        batch.is_blank = block.is_blank.empty() ? nullptr : &block.is_blank;
        batch.blank_bits = block.blank_bits;
        std::vector<float> loudness = fillers_[reader](block.buffer, batch);
        batches.emplace_back(plan_, std::move(batch), std::move(loudness), block);
    }
    return [this, batches = std::move(batches)] {
        for (const FilledBatch& batch : batches)
            coverage_->add(batch);
        report(
            std::lerp(to_double(loading_.first), to_double(loading_.end), to_double(++tiles_done_) / to_double(tiles_)),
            searched_);
    };
}

void Sweeper::end_segment() {
    if (spills_)
        advance_window();
    const WorkRange& range = ranges_.front();
    const Column next_first = pick();
    window_.first = next_first - plan_.margin;
    findings_.done = static_cast<Column>(range.time_segment) * plan_.layout.all().end +
                     std::clamp(next_first, range.own.first, range.own.end);
    report(to_double(loading_.end), window_.end);
    if (window_.end == range.read.end) {
        if (work_.part.is_whole())
            candidates_->join();
        coverage_.reset();
        columns_left_ -= to_double(range.own.size());
        ranges_.pop_front();
    }
    work_.offer_checkpoint();
}

// A checkpoint does not hold the window. It must wait for the device's checks, so that it saves no unchecked finding.
void Sweeper::store_segment(State& /*state*/) {
    power_window_->finish();
}

// Searches the window, and returns the first start that is left to the next one.
Column Sweeper::pick() {
    const Timed timed("drift: picking");
    const WorkRange& range = ranges_.front();
    const Columns starts{window_.first + plan_.margin, round_down(window_.end - plan_.margin, plan_.alignment)};
    const bool last = window_.end == range.read.end;
    const Column next_first = last ? starts.end : std::max(starts.first, starts.end - 4 * plan_.margin);
    coverage_->weigh();
    if (!plan_.stored())
        level_dips(*power_window_, plan_, *coverage_, {searched_, window_.end}, *team_);
    digest_cells(range.own.within({starts.first, next_first}));
    coverage_->account(range.own.within({starts.first, next_first}), findings_);
    const auto crossed = [&](const TrackCrossing& crossing, double surplus) {
        if (range.own.holds(crossing.column) && crossing.column < next_first) {
            const std::size_t group = static_cast<std::size_t>(crossing.column) / group_starts;
            findings_.digest.add((group * plan_.time_segments.size() + range.time_segment) * plan_.layers.size() +
                                     crossing.layer,
                                 surplus, crossing.sum);
        }
    };
    // Rounding may put a signal on either side of a border, so the work on both sides keeps it.
    const double slack = 16 * plan_.cell(plan_.max_slope);
    const auto take = [&](const Signal& signal) {
        constexpr double no_border = std::numeric_limits<double>::infinity();
        const double above = range.own.first == 0 ? no_border : signal.track.start - to_double(range.own.first);
        const double below =
            range.own.end == plan_.layout.all().end ? no_border : to_double(range.own.end) - signal.track.start;
        if (std::min(above, below) > -slack)
            candidates_->add(signal, range.time_segment, above < 5 * to_double(plan_.margin) + slack);
    };
    if (!starts.empty() && !pick_signals(*power_window_, plan_, *coverage_, *team_,
                                         {starts, last ? std::nullopt : std::optional(next_first), crossed}, take))
        findings_.crowded = true;
    return next_first;
}

// A narrow band may have no crossing at all, so the digest also takes one column of each subband.
void Sweeper::digest_cells(Columns columns) {
    const IndexRange pieces = plan_.layout.pieces_in(columns);
    const IndexRange rows = plan_.time_segments[ranges_.front().time_segment];
    std::vector<std::size_t> indices;
    std::vector<Cut> cuts;
    for (std::size_t index = pieces.first; index < pieces.end; ++index) {
        const Columns all = plan_.layout.pieces()[index].columns;
        if (const Column column = all.first + static_cast<Column>(all.size() / 3); columns.holds(column)) {
            indices.push_back(index);
            cuts.push_back({index % plan_.chirps.size(), 0, std::vector(rows.size(), column), 1});
        }
    }
    std::vector<float> room;
    for_each_cut(*power_window_, cuts, room, [&](std::size_t cut, std::span<const float> cells) {
        for (std::size_t i = 0; i < cells.size(); ++i)
            findings_.digest.add(~((rows.first + i) * plan_.layout.pieces().size() + indices[cut]), cells[i],
                                 std::sqrt(plan_.row_gamma_shape()) + std::abs(cells[i]));
    });
}

// Reading takes about four fifths of the time with voltages, and half of it with stored spectra.
void Sweeper::report(double read, Column searched) const {
    const WorkRange& range = ranges_.front();
    const double done =
        (std::lerp(to_double(searched), read, plan_.stored() ? 0.5 : 0.8) - to_double(range.read.first)) /
        to_double(range.read.size());
    work_.progress(1 - (columns_left_ - done * to_double(range.own.size())) / own_columns_);
}

} // namespace ozma::drift
