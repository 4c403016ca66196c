#include "pipeline/search/drift/loader.hpp"

#include "pipeline/input/unpacker.hpp"
#include "pipeline/stages/noise/blanks.hpp"

#include <atomic>

namespace ozma::drift {
namespace {

// A polarization that is not connected must not count as noise. Any other shows a change within a few samples.
std::vector<std::uint8_t> live_streams(const Axes& axes, std::span<const std::byte> samples,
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
                unpacker.unpack(samples, (frames[i] * axes.fft_size() + time) * streams + stream, streams, values);
                live[stream] =
                    std::ranges::equal(std::span(values).subspan(parts), std::span(values).first(values.size() - parts))
                        ? 0
                        : 1;
            }
    return live;
}

} // namespace

Loader::Loader(const Parts& parts, Part part, Parallelism parallelism)
    : parts_(parts), parallelism_(parallelism), workers_(parallelism.threads),
      to_survey_(parts.survey_plan.tiling.tiles()) {
    for (const std::uint64_t index : parts.map.surveyed_by(part))
        to_survey_[index] = !parts.survey.has(index);
}

Loader::Loaded Loader::load_tile(Worker& worker, std::uint64_t index, IndexRange rows, Columns columns) const {
    const TrackPlan& plan = parts_.plan;
    const SurveyPlan& survey = parts_.survey_plan;
    SpectraStage& engine = *worker.engine;
    const TileBytes tile = survey.tiling.read(parts_.recording, index, engine.samples());
    const std::vector<LoadedLane> lanes = survey.tiling.frames_of(tile, plan.axes);
    engine.load(tile.bytes.size());
    Loaded loaded;
    if (to_survey_[index])
        loaded.scans = parts_.survey.scan(engine, plan.stored() ? lanes : survey.tiling.frames_of(tile, survey.axes));

    for (const LoadedLane& lane : lanes) {
        RowBatch batch{.rows = {}, .channels = parts_.map.channels_of(lane.lane, columns), .live = {}};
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
        if (survey.noise && !to_survey_[index]) // as the survey does
            fill_blanks(engine.samples(), plan.axes.bins(), lane.frames, *survey.noise);
        batch.live = live_streams(plan.axes, engine.samples(), lane.frames);
        worker.fill(engine, batch);
        loaded.batches.push_back(std::move(batch));
    }
    return loaded;
}

void Loader::run(std::span<const std::uint64_t> tiles, IndexRange rows, Columns columns,
                 const std::function<void(const Loaded&)>& take) {
    std::atomic<std::size_t> started = 0;
    auto next = tiles.begin();
    run_in_order(
        tiles.size(), parallelism_,
        [&] {
            Worker* const worker = &workers_[started++];
            if (!worker->engine)
                *worker = {parts_.backend.make_engine(parts_.survey_plan.spec), parts_.power_window.make_filler()};
            return [&, worker](std::uint64_t task) { return load_tile(*worker, tiles[task], rows, columns); };
        },
        [&](const Loaded& loaded) {
            if (const std::uint64_t index = *next++; to_survey_[index])
                parts_.survey.add(index, loaded.scans);
            take(loaded);
        });
    for (const std::uint64_t index : tiles)
        to_survey_[index] = false;
}

void Loader::load(std::size_t segment, Columns columns, Coverage& coverage,
                  const std::function<void(double)>& progress) {
    const std::vector<std::uint64_t> tiles = parts_.map.tiles_for(segment, columns);
    std::size_t done = 0;
    run(tiles, parts_.plan.segments[segment], columns, [&](const Loaded& loaded) {
        for (const RowBatch& batch : loaded.batches)
            coverage.add(batch);
        progress(to_double(++done) / to_double(tiles.size()));
    });
}

void Loader::load_the_rest() {
    std::vector<std::uint64_t> tiles;
    for (std::uint64_t index = 0; index < to_survey_.size(); ++index)
        if (to_survey_[index])
            tiles.push_back(index);
    run(tiles, {}, {}, [](const Loaded&) {});
}

} // namespace ozma::drift
