#include "pipeline/stages/track_sum/device_tracks.hpp"

#include "pipeline/stream/part.hpp"

#include <utility>

namespace ozma::drift {
namespace {

constexpr std::size_t across = 32;
constexpr std::size_t item_columns = 8;
constexpr std::size_t group_columns = across * item_columns;
constexpr std::size_t most_crossings = std::size_t{1} << 20; // between two downloads
constexpr std::size_t most_strip_starts = std::size_t{1} << 19;
constexpr std::size_t most_host_bytes = std::size_t{8} << 20;

// As in tracks.cl.
struct DeviceCrossing {
    cl_uint layer;
    cl_uint start;
    cl_uint slope;
    float sum;
};

std::size_t items_down(const fft::Device& device) {
    return fft::divide_up(plain_group_items(device), across);
}

std::size_t whole_groups(std::size_t columns) {
    return fft::round_up(columns, group_columns);
}

// The band is put together from blocks of so many columns.
Column block_columns(const TrackPlan& plan) {
    return std::max<Column>(plan.alignment, 128);
}

Column padding(const TrackPlan& plan) {
    return round_up(plan.reach, block_columns(plan));
}

// The trees read some way beyond the padding. What they read there is not used.
std::size_t box_pitch(const TrackPlan& plan, std::size_t strip_starts) {
    return whole_groups(strip_starts + 2 * static_cast<std::size_t>(padding(plan)));
}

std::size_t box_bytes(const TrackPlan& plan, std::size_t strip_starts) {
    return (plan.rows * box_pitch(plan, strip_starts) + plan.extra_columns() + group_columns) * sizeof(float);
}

std::size_t stage_bytes(const TrackPlan& plan, std::size_t strip_starts) {
    return (plan.stage_floats(strip_starts + group_columns) + 2 * group_columns) * sizeof(float);
}

// The last stage has a work-item for only every few starts, so a GPU needs wide strips.
std::size_t choose_strip(const TrackPlan& plan, std::size_t columns, std::size_t most_bytes) {
    std::size_t starts = group_columns;
    while (starts < std::min(columns, most_strip_starts) &&
           std::max(stage_bytes(plan, 2 * starts), box_bytes(plan, 2 * starts)) <= most_bytes)
        starts *= 2;
    return starts;
}

// [block of the band]: its first column in the window.
std::vector<Column> lay_end_to_end(const TrackPlan& plan, std::span<const Columns> parts) {
    const Column block = block_columns(plan);
    std::vector<Columns> padded;
    for (const Columns& part : parts)
        padded.push_back({round_down(part.first, block) - padding(plan), round_up(part.end, block) + padding(plan)});
    std::vector<Column> sources;
    for (const Columns& run : joined(std::move(padded)))
        for (Column first = run.first; first < run.end; first += block)
            sources.push_back(first);
    return sources;
}

} // namespace

DeviceTracks::DeviceTracks(DeviceCells& cells)
    : cells_(cells), plan_(cells.plan),
      strip_starts_(choose_strip(plan_, cells.pitch,
                                 cells.device.has_own_memory() ? cells.device.memory_bytes() / 64 : most_host_bytes)),
      boxes_(cells.device.make_buffer(box_bytes(plan_, strip_starts_))), sums_{cells.device.make_buffer(
                                                                                   stage_bytes(plan_, strip_starts_)),
                                                                               cells.device.make_buffer(
                                                                                   stage_bytes(plan_, strip_starts_))},
      count_(cells.device.make_buffer(std::vector<cl_uint>{0})),
      crossings_(cells.device.make_buffer(most_crossings * sizeof(DeviceCrossing))),
      gather_boxes_(cells.program, "gather_boxes"), sum_stage_(cells.program, "sum_stage"),
      keep_best_(cells.program, "keep_best") {
    for (const Layer& layer : plan_.layers) {
        std::vector<Stage>& stages = stages_.emplace_back();
        std::size_t input_pitch = box_pitch(plan_, strip_starts_);
        for (const TaylorTree::Stage& stage : layer.tree.stages) {
            std::vector<cl_long> terms;
            for (const TaylorTree::Term& term : stage.terms)
                terms.push_back(term.row * static_cast<cl_long>(input_pitch) + term.shift);
            stages.push_back({cells.device.make_buffer(terms, CL_MEM_READ_ONLY),
                              cells.device.make_buffer(stage.first_terms, CL_MEM_READ_ONLY)});
            input_pitch = whole_groups(strip_starts_ + stage.extra_columns);
        }
    }
}

void DeviceTracks::define(fft::Definitions& definitions, const fft::Device& device) {
    definitions.add("ACROSS", across);
    definitions.add("DOWN", items_down(device));
    definitions.add("RUN", item_columns);
    definitions.add("GROUP_STARTS", group_starts);
}

std::uint64_t DeviceTracks::memory_bytes(const TrackPlan& plan) {
    const std::size_t starts = choose_strip(plan, most_strip_starts, most_host_bytes);
    return 2 * stage_bytes(plan, starts) + box_bytes(plan, starts) + most_crossings * sizeof(DeviceCrossing);
}

void DeviceTracks::gather(const Layer& layer, Columns strip) {
    const std::size_t count = (strip.size() + 2 * static_cast<std::size_t>(padding(plan_))) / layer.step();
    cells_.set_arguments(gather_boxes_, as_uint(layer.chirp), sources_.on_device(),
                         as_uint(std::countr_zero(static_cast<std::size_t>(block_columns(plan_)))),
                         as_uint(strip.first - padding(plan_)), as_uint(count), as_uint(layer.step()),
                         as_uint(layer.box), cl_uint{layer.highest}, boxes_, cl_ulong{box_pitch(plan_, strip_starts_)});
    launch_along(cells_.queue, gather_boxes_, count, plan_.rows);
}

void DeviceTracks::enqueue_tree(std::size_t layer, Columns strip, float threshold) {
    const std::vector<TaylorTree::Stage>& stages = plan_.layers[layer].tree.stages;
    const std::size_t step = plan_.layers[layer].step();
    const std::size_t starts = strip.size() / step;
    const std::size_t down = items_down(cells_.device);
    const cl::Buffer* input = &boxes_;
    cl_long first = padding(plan_) / static_cast<Column>(step);
    for (std::size_t i = 0; i + 1 < stages.size(); ++i) {
        fft::set_arguments(sum_stage_, 0, *input, first, stages_[layer][i].terms, stages_[layer][i].first_terms,
                           as_uint(stages[i].results()), sums_[i % 2],
                           cl_ulong{whole_groups(strip_starts_ + stages[i].extra_columns)});
        cells_.queue.launch(sum_stage_,
                            {fft::divide_up(stages[i].results(), down) * across,
                             fft::divide_up(starts + stages[i].extra_columns, group_columns) * down},
                            {across, down});
        input = &sums_[i % 2];
        first = 0;
    }
    fft::set_arguments(keep_best_, 0, *input, first, stages_[layer].back().terms, stages_[layer].back().first_terms,
                       as_uint(stages.back().results()), as_uint(layer),
                       as_uint(strip.first / static_cast<Column>(step)), as_uint(starts), threshold, count_,
                       crossings_);
    cells_.queue.launch(keep_best_, {across, fft::divide_up(starts, group_columns) * down}, {across, down});
}

std::vector<TrackCrossing> DeviceTracks::download(std::size_t most) {
    fft::sleep_until_done(cells_.queue);
    cl_uint count = 0;
    read_back(cells_.queue, count_, 0, std::span(&count, 1));
    std::vector<DeviceCrossing> found(std::min<std::size_t>(count, most));
    if (found.empty())
        return {};
    read_back(cells_.queue, crossings_, 0, std::span(found));
    cells_.queue.enqueueFillBuffer(count_, cl_uint{0}, 0, sizeof(cl_uint));
    std::vector<TrackCrossing> crossings;
    for (const DeviceCrossing& next : found) {
        if (next.layer >= plan_.layers.size() || next.slope >= plan_.layers[next.layer].tree.slopes.size())
            throw MismatchError("it reports a track that was not searched");
        crossings.push_back(
            {next.layer, static_cast<Column>(next.start * plan_.layers[next.layer].step()), next.slope, next.sum});
    }
    return crossings;
}

std::vector<TrackCrossing> DeviceTracks::find(std::span<const Columns> parts, std::span<const float> thresholds) {
    const Column block = block_columns(plan_);
    const std::vector<Column> sources = lay_end_to_end(plan_, parts);
    std::vector<cl_uint> indices;
    for (const Column source : sources)
        indices.push_back(cells_.index_of(source));
    sources_.send(cells_.queue, std::move(indices));
    const Columns starts{padding(plan_), static_cast<Column>(sources.size()) * block - padding(plan_)};

    std::vector<TrackCrossing> crossings;
    std::size_t groups = 0; // that may have crossed since the last download
    const auto collect = [&] {
        for (TrackCrossing next : download(std::exchange(groups, 0))) {
            if (!starts.holds(next.column))
                throw MismatchError("it reports a track that was not searched");
            next.column = sources[static_cast<std::size_t>(next.column / block)] + next.column % block;
            if (const auto part = std::ranges::upper_bound(parts, next.column, {}, &Columns::end);
                part != parts.end() && part->holds(next.column))
                crossings.push_back(next);
        }
    };
    const auto input_of = [&](std::size_t layer) {
        return std::tie(plan_.layers[layer].chirp, plan_.layers[layer].box, plan_.layers[layer].highest);
    };
    for (std::size_t first_layer = 0, end_layer = 0; first_layer < plan_.layers.size(); first_layer = end_layer) {
        while (end_layer < plan_.layers.size() && input_of(end_layer) == input_of(first_layer))
            ++end_layer;
        const std::size_t step = plan_.layers[first_layer].step();
        const auto strip_columns = static_cast<Column>(strip_starts_ * step);
        for (Column first = starts.first; first < starts.end; first += strip_columns) {
            const Columns strip = starts.within({first, first + strip_columns});
            gather(plan_.layers[first_layer], strip);
            for (std::size_t layer = first_layer; layer < end_layer; ++layer) {
                if (groups + strip.size() / step / group_starts > most_crossings)
                    collect();
                enqueue_tree(layer, strip, thresholds[layer]);
                groups += strip.size() / step / group_starts;
            }
        }
    }
    collect();
    return crossings;
}

} // namespace ozma::drift
