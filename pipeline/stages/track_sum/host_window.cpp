#include "pipeline/stages/track_sum/host_window.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/stages/track_sum/cutout.hpp"
#include "pipeline/stages/track_sum/row_maker.hpp"

namespace ozma::drift {
namespace {

constexpr std::size_t strip_starts = 512; // what one result reads stays in the nearest cache for the next
constexpr std::size_t run_columns = 64;   // are summed in registers

// Left to itself, the compiler keeps a run's sums in memory, or adds them one by one.
using Floats = float __attribute__((vector_size(32), aligned(4), may_alias));
constexpr std::size_t lanes = sizeof(Floats) / sizeof(float);

std::size_t whole_runs(std::size_t columns) {
    return fft::round_up(columns, run_columns);
}

const float* values_of(TaylorTree::Term term, Rows input, std::size_t column) {
    return input.at + static_cast<std::size_t>(term.row) * input.pitch + column + term.shift;
}

// Calls `use(result, column, sums)` for every few columns of every result.
template <typename Use>
[[gnu::always_inline]] inline void for_each_sum(const TaylorTree::Stage& stage, Rows input, std::size_t width,
                                                Use use) {
    for (std::size_t result = 0; result < stage.results(); ++result) {
        const std::span<const TaylorTree::Term> terms = stage.terms_of(result);
        for (std::size_t column = 0; column < width; column += run_columns) {
            Floats sums[run_columns / lanes] = {};
            for (const TaylorTree::Term term : terms)
#pragma GCC unroll 8
                for (std::size_t i = 0; i < run_columns / lanes; ++i)
                    sums[i] += reinterpret_cast<const Floats*>(values_of(term, input, column))[i];
#pragma GCC unroll 8
            for (std::size_t i = 0; i < run_columns / lanes; ++i)
                use(result, column + i * lanes, sums[i]);
        }
    }
}

OZMA_VECTORIZED void sum_stage(const TaylorTree::Stage& stage, Rows input, std::size_t width, float* output) {
    for_each_sum(stage, input, width, [=](std::size_t result, std::size_t column, const Floats& sums) {
        *reinterpret_cast<Floats*>(output + result * width + column) = sums;
    });
}

OZMA_VECTORIZED void keep_best(const TaylorTree::Stage& stage, Rows input, std::size_t width, float* best_sums) {
    std::fill_n(best_sums, width, std::numeric_limits<float>::lowest());
    for_each_sum(stage, input, width, [=](std::size_t, std::size_t column, const Floats& sums) {
        Floats& best = *reinterpret_cast<Floats*>(best_sums + column);
        best = sums > best ? sums : best;
    });
}

OZMA_VECTORIZED bool any_above(std::span<const float> sums, float threshold) {
    unsigned count = 0;
    for (const float sum : sums)
        count += sum > threshold ? 1U : 0U;
    return count > 0;
}

// Few starts cross, so it is quicker to find their slopes again than to note every start's.
std::uint32_t result_with(float sum, const TaylorTree::Stage& stage, Rows input, std::size_t column) {
    for (std::uint32_t result = 0;; ++result) {
        float found = 0;
        for (const TaylorTree::Term term : stage.terms_of(result))
            found += *values_of(term, input, column);
        if (found >= sum || result + 1 == stage.results())
            return result;
    }
}

// joined[i] is the sum, or the maximum, of values[Step * i] and the value after it.
template <std::size_t Step, bool Highest>
OZMA_VECTORIZED void join_values(const float* __restrict values, std::size_t count, float* __restrict joined) {
    for (std::size_t i = 0; i < count; ++i) {
        const float a = values[Step * i];
        const float b = values[Step * i + 1];
        joined[i] = Highest ? (a > b ? a : b) : a + b;
    }
}

std::size_t stage_floats(const TrackPlan& plan) {
    return plan.stage_floats(strip_starts + run_columns) + 2 * run_columns;
}

// The columns to each side of the starts that boxes are made for.
std::size_t box_reach(const TrackPlan& plan) {
    return static_cast<std::size_t>(round_up(plan.reach, plan.alignment));
}

std::size_t box_floats(const TrackPlan& plan) {
    return plan.layers.back().box == 1
               ? 0
               : plan.rows * (TrackSums::usual_starts(plan) + 2 * box_reach(plan)) + TrackSums::slack(plan);
}

} // namespace

TrackSums::TrackSums(const TrackPlan& plan)
    : plan_(plan), stages_{std::vector<float>(stage_floats(plan)), std::vector<float>(stage_floats(plan))},
      best_sums_(strip_starts), steps_(box_floats(plan)), boxes_(box_floats(plan)) {}

std::size_t TrackSums::usual_starts(const TrackPlan& plan) {
    return static_cast<std::size_t>(round_up(std::max<Column>(8192, plan.reach), plan.alignment));
}

std::size_t TrackSums::slack(const TrackPlan& plan) {
    return plan.extra_columns() + run_columns;
}

std::uint64_t TrackSums::memory_bytes(const TrackPlan& plan) {
    return 2 * sizeof(float) * (stage_floats(plan) + box_floats(plan));
}

// Applies the layer's boxcar. Layers come in rising order of width, so each boxcar is made from the one before.
Rows TrackSums::boxes_of(Rows cells, std::size_t starts, const Layer& layer) {
    const std::size_t reach = box_reach(plan_);
    const std::size_t step = layer.step();
    const std::size_t pitch = (starts + 2 * reach) / step;
    if (boxed_ != std::pair(layer.box, layer.highest)) {
        std::swap(steps_, boxes_);
        const auto halve = layer.highest ? join_values<2, true> : join_values<2, false>;
        const auto overlap = layer.highest ? join_values<1, true> : join_values<1, false>;
        const auto line = [&](std::size_t row) { return cells.at + row * cells.pitch - reach; };
        for (std::size_t row = 0; row < plan_.rows && step > 1; ++row)
            halve(step == 2 ? line(row) : &boxes_[2 * row * pitch], pitch, &steps_[row * pitch]);
        for (std::size_t row = 0; row < plan_.rows; ++row)
            overlap(step == 1 ? line(row) : &steps_[row * pitch], pitch - 1, &boxes_[row * pitch]);
        boxed_ = {layer.box, layer.highest};
    }
    return {&boxes_[reach / step], pitch};
}

Rows TrackSums::find_best(const TaylorTree& tree, Rows input, std::size_t starts) {
    for (std::size_t i = 0; i + 1 < tree.stages.size(); ++i) {
        const std::size_t width = whole_runs(starts + tree.stages[i].extra_columns);
        sum_stage(tree.stages[i], input, width, stages_[i % 2].data());
        input = {stages_[i % 2].data(), width};
    }
    keep_best(tree.stages.back(), input, whole_runs(starts), best_sums_.data());
    return input;
}

std::vector<TrackCrossing> TrackSums::find(Rows cells, Columns starts, std::span<const float> thresholds) {
    std::vector<TrackCrossing> crossings;
    boxed_ = {};
    for (std::size_t index = 0; index < plan_.layers.size(); ++index) {
        const Layer& layer = plan_.layers[index];
        const Rows input = layer.box > 1 ? boxes_of(cells, starts.size(), layer)
                                         : Rows{cells.at + layer.chirp * plan_.rows * cells.pitch, cells.pitch};
        const std::size_t steps = starts.size() / layer.step();
        for (std::size_t first = 0; first < steps; first += strip_starts) {
            const std::size_t count = std::min(strip_starts, steps - first);
            const Rows last = find_best(layer.tree, {input.at + first, input.pitch}, count);
            if (!any_above(std::span(best_sums_).first(count), thresholds[index]))
                continue;
            for (std::size_t group = 0; group < count; group += group_starts) {
                const std::span<const float> sums = std::span(best_sums_).subspan(group, group_starts);
                const std::size_t best =
                    group + static_cast<std::size_t>(std::ranges::max_element(sums) - sums.begin());
                if (best_sums_[best] > thresholds[index])
                    crossings.push_back({index, starts.first + static_cast<Column>((first + best) * layer.step()),
                                         result_with(best_sums_[best], layer.tree.stages.back(), last, best),
                                         best_sums_[best]});
            }
        }
    }
    return crossings;
}

// An odd number of cache lines from row to row spreads the rows over the cache.
HostPowerWindow::HostPowerWindow(const TrackPlan& plan, std::size_t capacity, std::size_t threads,
                                 std::optional<std::filesystem::path> scratch_folder)
    : plan_(plan), pitch_((fft::divide_up(capacity, 16) | 1) * 16), threads_(threads),
      cells_(plan.bytes(pitch_) + TrackSums::slack(plan) * sizeof(float)), scratch_folder_(std::move(scratch_folder)) {}

std::span<float> HostPowerWindow::cells(std::size_t line, Columns columns) {
    if (columns.empty())
        return {};
    return {&cells_.floats()[line * pitch_ + static_cast<std::size_t>(columns.first - window_.first)], columns.size()};
}

std::uint64_t HostPowerWindow::file_offset(std::size_t line, Column column) const {
    return (line * spilled_.size() + static_cast<std::size_t>(column - spilled_.first)) * sizeof(float);
}

void HostPowerWindow::move_to(Columns window) {
    const Columns kept = window.within(window_);
    const Columns fresh{kept.empty() ? window.first : kept.end, window.end};
    for (std::size_t line = 0; line < lines() && window.first != window_.first; ++line)
        std::ranges::copy(cells(line, kept), &cells_.floats()[line * pitch_]);
    window_ = window;
    const Columns waiting = fresh.within(spilled_);
    for (std::size_t line = 0; line < lines(); ++line) {
        std::ranges::fill(cells(line, fresh), 0);
        if (!waiting.empty())
            file_->read(file_offset(line, waiting.first), std::as_writable_bytes(cells(line, waiting)));
    }
    if (window.empty() || window.end >= spilled_.end) {
        file_.reset();
        spilled_ = {};
    }
}

bool HostPowerWindow::spill(Columns columns) {
    file_ = scratch_folder_ ? ScratchFile::with_room(*scratch_folder_, plan_.bytes(columns.size())) : std::nullopt;
    spilled_ = file_ ? columns : Columns{};
    return file_.has_value();
}

void HostPowerWindow::store(std::size_t line, Column first, std::span<const float> values) {
    if (file_)
        file_->write(file_offset(line, first), std::as_bytes(values));
    else
        std::ranges::copy(values, cells(line, {first, window_.end}).begin());
}

PowerWindow::Filler HostPowerWindow::make_filler() {
    return [this, maker = std::make_shared<RowMaker>(plan_)](SampleBuffer& buffer, const RowBatch& batch) {
        std::vector<float> loudness;
        for (const RowBatch::Row& row : batch.rows)
            for (const RowBatch::Channel& channel : batch.channels)
                for (std::size_t chirp = 0; chirp < plan_.chirps.size(); ++chirp) {
                    RunControl::check_in(); // one tile can take many seconds
                    store(chirp * plan_.rows + row.row, channel.columns.first,
                          maker->make(buffer.on_host(), batch, row, channel, chirp));
                    if (chirp == 0)
                        loudness.push_back(maker->loudness());
                }
        return loudness;
    };
}

std::vector<TrackCrossing> HostPowerWindow::find(std::span<const Columns> parts, std::span<const float> thresholds) {
    std::size_t starts = 0;
    for (const Columns& part : parts)
        starts += part.size();
    // Without boxes to make, small tasks cost nothing, and a narrow band still keeps the threads busy.
    const std::size_t most = TrackSums::usual_starts(plan_);
    const Column size =
        round_up(static_cast<Column>(plan_.stored() ? most : std::clamp<std::size_t>(starts / threads_, 512, most)),
                 plan_.alignment);
    std::vector<Columns> tasks;
    for (const Columns& part : parts)
        for (Column first = part.first; first < part.end; first += size)
            tasks.push_back(part.within({first, first + size}));
    std::vector<TrackCrossing> all;
    run_in_order(
        tasks.size(), {threads_, 4 * threads_},
        [&] {
            return [&, sums = TrackSums(plan_)](std::uint64_t task) mutable {
                return sums.find({cells(0, tasks[task]).data(), pitch_}, tasks[task], thresholds);
            };
        },
        [&](const std::vector<TrackCrossing>& found) { all.insert(all.end(), found.begin(), found.end()); });
    return all;
}

void HostPowerWindow::append_cells(std::size_t line, Columns columns, std::vector<float>& values) {
    const std::size_t end = values.size() + columns.size();
    if (const Columns part = window_.within(columns); !part.empty()) {
        const std::span<const float> own = cells(line, part);
        values.resize(values.size() + static_cast<std::size_t>(part.first - columns.first));
        values.insert(values.end(), own.begin(), own.end());
    }
    values.resize(end);
}

void HostPowerWindow::cut(std::span<const Cut> cuts, std::vector<float>& values) {
    for (const Cut& next : cuts) {
        std::size_t line = next.chirp * plan_.rows + next.first_row;
        for (const Column first : next.firsts)
            append_cells(line++, {first, first + static_cast<Column>(next.width)}, values);
    }
}

std::vector<std::vector<PowerSum>> HostPowerWindow::sum(std::span<const Comb> combs) {
    std::vector<std::vector<PowerSum>> all;
    std::vector<float> copy;
    for (const Comb& comb : combs)
        all.push_back(sum_comb(plan_, comb, [&](std::size_t index) -> std::span<const float> {
            const std::size_t line = comb.chirp * plan_.rows + comb.first_row + index;
            const Columns columns = comb.columns(index);
            if (window_.within(columns).size() == columns.size())
                return cells(line, columns);
            copy.clear();
            append_cells(line, columns, copy);
            return copy;
        }));
    return all;
}

std::vector<Summit> HostPowerWindow::climb(std::span<const WindowClimb> climbs) {
    std::vector<Summit> summits;
    for (const WindowClimb& asked : climbs) {
        const Cut near = Cutout::for_climb(plan_, asked.chirp, asked.climb.from, asked.cell);
        const std::vector<float> values = cut_one(near);
        const Cutout cutout(plan_, near, values, asked.noise);
        summits.push_back(asked.climb.run([&](Track track) { return cutout.along(track, asked.cell); }));
    }
    return summits;
}

void HostPowerWindow::remove(const SignalModel& model) {
    for (std::size_t line = 0; line < lines(); ++line) {
        const Columns part = window_.within(model.columns(line % plan_.rows));
        model.lower(cells(line, part), part.first, line / plan_.rows, line % plan_.rows,
                    static_cast<float>(plan_.row_gamma_shape()));
    }
}

void HostPowerWindow::divide(std::span<const Division> divisions) {
    run_all(divisions.size(), threads_, [&](std::size_t index) {
        const Columns part = window_.within(divisions[index].columns());
        for (std::size_t line = 0; line < lines(); ++line)
            divisions[index].apply(cells(line, part), part.first, line % plan_.rows);
    });
}

} // namespace ozma::drift
