#include "pipeline/stages/track_sum/device_tracks.hpp"

#include "pipeline/core/error.hpp"

#include <utility>

namespace ozma::drift {
namespace {

constexpr std::size_t across = 32;
constexpr std::size_t down = 4;
constexpr std::size_t item_columns = 8;
constexpr std::size_t group_columns = across * item_columns;
constexpr std::size_t most_crossings = std::size_t{1} << 19; // between two downloads

// As in tracks.cl.
struct DeviceCrossing {
    cl_uint layer;
    cl_uint start;
    cl_uint slope;
    float sum;
};

std::size_t whole_groups(std::size_t columns) {
    return fft::divide_up(columns, group_columns) * group_columns;
}

std::size_t stage_bytes(const TrackPlan& plan, std::size_t strip_starts) {
    return (plan.stage_floats(strip_starts + group_columns) + 2 * group_columns) * sizeof(float);
}

// The last stage has a work-item for only every few starts, so a GPU needs wide strips.
std::size_t choose_strip(const TrackPlan& plan, std::size_t columns, std::size_t most_bytes) {
    std::size_t starts = group_columns;
    while (starts < std::min(columns, most_crossings) && stage_bytes(plan, 2 * starts) <= most_bytes)
        starts *= 2;
    return starts;
}

constexpr std::size_t most_host_bytes = std::size_t{8} << 20;

} // namespace

DeviceTracks::DeviceTracks(fft::Device& device, const cl::Program& program, const TrackPlan& plan, std::size_t pitch)
    : plan_(plan),
      strip_starts_(choose_strip(plan, pitch, device.has_own_memory() ? device.memory_bytes() / 64 : most_host_bytes)),
      sums_{device.make_buffer(stage_bytes(plan, strip_starts_)), device.make_buffer(stage_bytes(plan, strip_starts_))},
      count_(device.make_buffer(sizeof(cl_uint))),
      crossings_(device.make_buffer(most_crossings * sizeof(DeviceCrossing))), sum_stage_(program, "sum_stage"),
      keep_best_(program, "keep_best") {
    for (const Layer& layer : plan.layers) {
        std::vector<Stage>& stages = stages_.emplace_back();
        std::size_t input_pitch = pitch;
        for (const TaylorTree::Stage& stage : layer.tree.stages) {
            std::vector<cl_long> terms;
            for (const TaylorTree::Term& term : stage.terms)
                terms.push_back(term.row * static_cast<cl_long>(input_pitch) + term.shift);
            stages.push_back(
                {device.make_buffer(terms, CL_MEM_READ_ONLY), device.make_buffer(stage.first_terms, CL_MEM_READ_ONLY)});
            input_pitch = whole_groups(strip_starts_ + stage.extra_columns);
        }
    }
}

void DeviceTracks::define(fft::Definitions& definitions) {
    definitions.add("ACROSS", across);
    definitions.add("DOWN", down);
    definitions.add("RUN", item_columns);
    definitions.add("GROUP_STARTS", group_starts);
}

std::size_t DeviceTracks::slack(const TrackPlan& plan) {
    return plan.extra_columns() + group_columns;
}

std::uint64_t DeviceTracks::memory_bytes(const TrackPlan& plan) {
    return 2 * stage_bytes(plan, choose_strip(plan, most_crossings, most_host_bytes));
}

void DeviceTracks::enqueue_strip(const fft::Queue& queue, const DeviceCells& cells, std::size_t layer, Columns strip,
                                 float threshold) {
    const std::vector<TaylorTree::Stage>& stages = plan_.layers[layer].tree.stages;
    const cl::Buffer* input = &cells.buffer;
    cl_long first =
        static_cast<cl_long>(plan_.layers[layer].chirp * plan_.rows * cells.pitch) + strip.first - cells.window.first;
    for (std::size_t i = 0; i + 1 < stages.size(); ++i) {
        fft::set_arguments(sum_stage_, 0, *input, first, stages_[layer][i].terms, stages_[layer][i].first_terms,
                           as_uint(stages[i].results()), sums_[i % 2],
                           cl_ulong{whole_groups(strip_starts_ + stages[i].extra_columns)});
        queue.launch(sum_stage_,
                     {fft::divide_up(stages[i].results(), down) * across,
                      fft::divide_up(strip.size() + stages[i].extra_columns, group_columns) * down},
                     {across, down});
        input = &sums_[i % 2];
        first = 0;
    }
    fft::set_arguments(keep_best_, 0, *input, first, stages_[layer].back().terms, stages_[layer].back().first_terms,
                       as_uint(stages.back().results()), as_uint(layer), as_uint(strip.first - cells.window.first),
                       as_uint(strip.size()), threshold, count_, crossings_);
    queue.launch(keep_best_, {fft::divide_up(strip.size(), group_columns) * across, down}, {across, down});
}

std::vector<TrackCrossing> DeviceTracks::find(const fft::Queue& queue, const DeviceCells& cells, Columns starts,
                                              std::span<const float> thresholds) {
    std::vector<TrackCrossing> crossings;
    std::size_t groups = 0; // that may have crossed since the last download
    const auto download = [&] {
        fft::sleep_until_done(queue);
        cl_uint count = 0;
        read_back(queue, count_, 0, std::span(&count, 1));
        std::vector<DeviceCrossing> found(std::min<std::size_t>(count, std::exchange(groups, 0)));
        if (!found.empty())
            read_back(queue, crossings_, 0, std::span(found));
        for (const DeviceCrossing& next : found) {
            if (next.layer >= plan_.layers.size() || next.slope >= plan_.layers[next.layer].tree.slopes.size() ||
                !starts.holds(cells.window.first + next.start))
                throw MismatchError("it reports a track that was not searched");
            crossings.push_back({next.layer, cells.window.first + next.start, next.slope, next.sum});
        }
    };
    for (std::size_t layer = 0; layer < plan_.layers.size(); ++layer)
        for (Column first = starts.first; first < starts.end; first += static_cast<Column>(strip_starts_)) {
            const Columns strip = starts.within({first, first + static_cast<Column>(strip_starts_)});
            if (groups + strip.size() / group_starts > most_crossings)
                download();
            if (groups == 0)
                queue.enqueueFillBuffer(count_, cl_uint{0}, 0, sizeof(cl_uint));
            enqueue_strip(queue, cells, layer, strip, thresholds[layer]);
            groups += strip.size() / group_starts;
        }
    download();
    return crossings;
}

} // namespace ozma::drift
