#include "pipeline/stages/dedisperse/work_range.hpp"

namespace ozma::dispersed {

WorkRange::WorkRange(const DmPlan& plan, const DedispersionTables& tables)
    : WorkRange(plan, tables, {0, plan.chunks()}, {0, plan.fold_trials()}) {}

WorkRange::WorkRange(const DmPlan& plan, const DedispersionTables& tables, IndexRange own_chunks,
                     IndexRange its_fold_trials)
    : own(own_chunks), fold_trials(its_fold_trials), read(own) {
    if (fold_trials.size() > 0) {
        read = {0, plan.chunks()};
        return;
    }
    for (std::size_t index = 0; index < plan.octaves.size(); ++index) {
        const Octave& octave = plan.octaves[index];
        const Tree& tree = tables.trees[index];
        const auto start_from = [&](std::size_t chunk) {
            return fft::divide_up(std::min<std::uint64_t>(chunk * plan.chunk_samples, plan.band.samples),
                                  octave.bin * octave.length) *
                   octave.length;
        };
        const IndexRange bins{start_from(own.first), start_from(own.end)};
        if (bins.size() == 0 || tree.batches.empty())
            continue;
        std::size_t back = tree.lag;
        for (const Row& row : tree.rows)
            back = std::max(back + tree.lag, std::size_t{row.fresh - row.first}) - tree.lag;
        read.first = std::min(read.first, (bins.first - std::min(bins.first, back)) * octave.bin / plan.chunk_samples);
        read.end = std::clamp<std::size_t>((bins.end + tree.lag) * octave.bin / plan.chunk_samples + 1, read.end,
                                           plan.chunks());
    }
}

bool WorkRange::owns(const DmPlan& plan, std::size_t octave, std::size_t first_bin) const {
    return owns(first_bin * plan.octaves[octave].bin / plan.chunk_samples);
}

} // namespace ozma::dispersed
