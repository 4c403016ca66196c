#include "pipeline/search/pulse/pictures/folds.hpp"

#include "pipeline/core/threads.hpp"
#include "pipeline/search/pulse/pictures/fold_filling.hpp"
#include "pipeline/search/pulse/pictures/fold_panels.hpp"

namespace ozma::pictures {

void Folds::add(std::size_t row, Budget& budget) {
    const PulseRun pulse_run = run_holding(context_, axes_, candidates_[row]);
    const FoldGrid grid(pulse_run, candidates_[row]);
    if (!pulse_run.band.stored) {
        if (budget.allows(Kind::periodic, effort_of_voltage_fold(pulse_run, grid)))
            batches_.push_back({{row}});
        return;
    }
    // A source joins a batch if the memory still has room for half of the threads. Otherwise a further reading is
    // quicker.
    const Effort reading = effort_of_reading(pulse_run);
    const Effort adding = effort_of_adding(pulse_run, grid);
    const std::size_t threads = fft::divide_up(context_.settings.execution.cores(), 2);
    auto batch = std::ranges::find_if(batches_, [&](const Batch& other) {
        return &run_of(axes_, candidates_[other.rows.front()]) == &pulse_run.run &&
               threads * (other.thread_bytes + adding.thread_bytes) <= context_.memory_bytes() &&
               2 * (other.cube_bytes + grid.cube_bytes()) <= context_.memory_bytes();
    });
    const bool is_first = batch == batches_.end();
    if (!budget.allows(Kind::periodic,
                       {adding.work + (is_first ? reading.work : 0), adding.thread_bytes + reading.thread_bytes}))
        return;
    if (is_first)
        batch = batches_.insert(batch, {{}, reading.thread_bytes});
    batch->rows.push_back(row);
    batch->thread_bytes += adding.thread_bytes;
    batch->cube_bytes += grid.cube_bytes();
}

std::vector<Picture> Folds::draw() const {
    std::vector<Picture> pictures;
    for (const Batch& batch : batches_)
        std::ranges::move(draw(batch), std::back_inserter(pictures));
    return pictures;
}

std::vector<Picture> Folds::draw(const Batch& batch) const {
    const PulseRun pulse_run = run_holding(context_, axes_, candidates_[batch.rows.front()]);
    std::vector<FoldCube> cubes;
    for (const std::size_t row : batch.rows)
        cubes.emplace_back(FoldGrid(pulse_run, candidates_[row]));
    if (pulse_run.band.stored)
        fold_spectra(pulse_run, cubes);
    else
        fold_voltages(pulse_run, cubes.front());
    std::vector<Picture> pictures(cubes.size());
    run_all(cubes.size(), context_.settings.execution.cores(), [&](std::size_t i) {
        pictures[i] = fold_picture(pulse_run, candidates_[batch.rows[i]], cubes[i]);
        pictures[i].candidate = batch.rows[i];
    });
    return pictures;
}

} // namespace ozma::pictures
