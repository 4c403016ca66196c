#include "pipeline/search/drift/loader.hpp"

#include "pipeline/input/unpacker.hpp"
#include "pipeline/search/blanks.hpp"

#include <atomic>
#include <set>

namespace ozma::drift {
namespace {

// A polarization that is not connected must not count as noise. Any other shows a change within a few samples.
std::vector<std::uint8_t> live_streams(const Axes& axes, std::span<const std::byte> samples,
                                       std::span<const std::uint32_t> frames) {
    const RecordingInfo& info = axes.recording();
    const std::size_t streams = info.plane_streams();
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
                unpacker.unpack(samples, (frames[i] * axes.fft_size() + time) * streams + stream, streams, values);
                live[stream] =
                    std::ranges::equal(std::span(values).subspan(parts), std::span(values).first(values.size() - parts))
                        ? 0
                        : 1;
            }
    return live;
}

} // namespace

Loader::Loader(const Parts& parts, Parallelism parallelism)
    : parts_(parts), parallelism_(parallelism), pieces_(parts.axes.lanes().size()), workers_(parallelism.threads),
      surveyed_(parts.tiling.tiles()) {
    for (const Layout::Piece& piece : parts.plan.layout.pieces())
        if (const std::optional<std::size_t> lane = parts.axes.lane_like(parts.plan.axes.lane_of(piece.subband)))
            pieces_[*lane].push_back(piece);
}

std::vector<Column> Loader::tile_borders() const {
    const Layout& layout = parts_.plan.layout;
    std::set<std::pair<std::size_t, std::size_t>> groups;
    for (std::uint64_t index = 0; index < parts_.tiling.tiles(); ++index) {
        const IndexRange lanes = parts_.tiling.tile_at(index).lanes;
        groups.emplace(lanes.first, lanes.end);
    }
    std::set<Column> borders{layout.all().end};
    for (const auto& [first, end] : groups) {
        Column border = 0;
        for (std::size_t lane = first; lane < end; ++lane)
            for (const Layout::Piece& piece : pieces_[lane])
                border = std::max(border, piece.columns.end);
        if (border > 0 && border < layout.pieces().back().columns.end)
            borders.insert(border);
    }
    return {borders.begin(), borders.end()};
}

// A tile that lies in no segment goes with the one before, so that the survey has each lane's tiles in order.
IndexRange Loader::segments_of(const Tile& tile) const {
    const Plan& plan = parts_.plan;
    const TilePiece& piece = tile.pieces.front();
    const auto segment_at = [&](std::uint64_t sample) {
        const std::uint64_t row =
            (plan.axes.runs()[piece.run].first_spectrum + sample / plan.axes.fft_size()) / plan.row_spectra;
        const auto after = std::ranges::upper_bound(plan.segments, row, {}, &IndexRange::first);
        return std::max<std::size_t>(static_cast<std::size_t>(after - plan.segments.begin()), 1) - 1;
    };
    return {segment_at(piece.offset), segment_at(piece.offset + piece.samples - 1) + 1};
}

std::vector<Batch::Channel> Loader::channels_of(std::size_t lane, Columns columns) const {
    std::vector<Batch::Channel> channels;
    for (const Layout::Piece& piece : pieces_[lane])
        if (const Columns part = piece.columns.within(columns); !part.empty())
            channels.push_back({piece.subband % parts_.axes.recording().plane_channels, piece.origin, part});
    return channels;
}

Loader::Loaded Loader::load_tile(Worker& worker, std::uint64_t index, IndexRange rows, Columns columns) const {
    const Plan& plan = parts_.plan;
    Engine& engine = *worker.engine;
    const TileBytes tile = parts_.tiling.read(parts_.recording, index, engine.samples());
    const std::vector<LoadedLane> lanes = parts_.tiling.frames_of(tile, plan.axes);
    engine.load(tile.bytes.size());
    Loaded loaded;
    if (!surveyed_[index])
        loaded.scans = parts_.survey.scan(engine, plan.stored() ? lanes : parts_.tiling.frames_of(tile, parts_.axes));

    for (const LoadedLane& lane : lanes) {
        Batch batch{.rows = {}, .channels = channels_of(lane.lane, columns), .live = {}};
        for (const std::uint32_t frame : lane.frames) {
            const std::uint64_t row = lane.spectrum_of(frame) / plan.row_spectra;
            if (row < rows.first || row >= rows.end)
                continue;
            if (batch.rows.empty() || batch.rows.back().row != row - rows.first)
                batch.rows.push_back({row - rows.first, {}});
            batch.rows.back().frames.push_back(frame);
        }
        if (batch.rows.empty() || batch.channels.empty())
            continue;
        if (parts_.noise && surveyed_[index]) // as the survey does
            fill_blanks(engine.samples(), plan.axes.bins(), lane.frames, *parts_.noise);
        batch.live = live_streams(plan.axes, engine.samples(), lane.frames);
        worker.fill(engine, batch);
        loaded.batches.push_back(std::move(batch));
    }
    return loaded;
}

void Loader::run(std::span<const std::uint64_t> tiles, IndexRange rows, Columns columns,
                 const std::function<void(const Loaded&)>& take) {
    std::atomic<std::size_t> started = 0;
    run_in_order(
        tiles.size(), parallelism_,
        [&] {
            Worker* const worker = &workers_[started++];
            if (!worker->engine)
                *worker = {parts_.backend.make_engine(parts_.survey.engine_spec()), parts_.plane.make_filler()};
            return [&, worker](std::uint64_t task) { return load_tile(*worker, tiles[task], rows, columns); };
        },
        [&](const Loaded& loaded) {
            parts_.survey.add(loaded.scans);
            take(loaded);
        });
    for (const std::uint64_t index : tiles)
        surveyed_[index] = true;
}

void Loader::load(std::size_t segment, Columns columns, Coverage& coverage,
                  const std::function<void(double)>& progress) {
    std::vector<bool> wanted; // [lane]
    for (std::size_t lane = 0; lane < pieces_.size(); ++lane)
        wanted.push_back(!channels_of(lane, columns).empty());
    std::vector<std::uint64_t> tiles;
    for (std::uint64_t index = 0; index < parts_.tiling.tiles(); ++index) {
        const Tile tile = parts_.tiling.tile_at(index);
        bool has_wanted = false;
        for (std::size_t lane = tile.lanes.first; lane < tile.lanes.end; ++lane)
            has_wanted = has_wanted || wanted[lane];
        if (const IndexRange segments = segments_of(tile);
            has_wanted && segments.first <= segment && segment < segments.end)
            tiles.push_back(index);
    }
    std::size_t done = 0;
    run(tiles, parts_.plan.segments[segment], columns, [&](const Loaded& loaded) {
        for (const Batch& batch : loaded.batches)
            coverage.add(batch);
        progress(real(++done) / real(tiles.size()));
    });
}

void Loader::load_the_rest() {
    std::vector<std::uint64_t> tiles;
    for (std::uint64_t index = 0; index < surveyed_.size(); ++index)
        if (!surveyed_[index])
            tiles.push_back(index);
    run(tiles, {}, {}, [](const Loaded&) {});
}

} // namespace ozma::drift
