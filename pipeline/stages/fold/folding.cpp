#include "pipeline/stages/fold/folding.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/stages/fold/fold_peaks.hpp"
#include "pipeline/storage/state.hpp"

#include <numeric>

namespace ozma::dispersed {
namespace {

std::vector<std::size_t> each_of(IndexRange trials) {
    std::vector<std::size_t> all(trials.size());
    std::iota(all.begin(), all.end(), trials.first);
    return all;
}

} // namespace

Folding::Folding(const DmPlan& plan, IndexRange trials, const std::filesystem::path& folder, std::size_t threads)
    : plan_(plan), trials_(trials), threads_(threads),
      file_(plan, plan.folded_octave, each_of(trials), SeriesFile::Precision::single, folder) {}

std::vector<float> Folding::series_of(std::size_t trial) const {
    std::vector<float> series(plan_.octaves[plan_.folded_octave].bins);
    file_.read(trial, series);
    return series;
}

void FoldCrossing::store(State& state) {
    state("trial", trial)("range", range)("period", train.period)("start", train.start)("width", train.width)(
        "snr", train.snr)("limit", limit)("is_fitted", is_fitted);
}

void Folding::store(State& state) {
    file_.store(state);
    state("scanned", scanned_)("crossings", crossings_);
}

std::uint64_t Folding::thread_bytes(const DmPlan& plan) {
    return plan.folded_period ? 12 * sizeof(float) * plan.octaves[plan.folded_octave].bins : 0;
}

const std::vector<FoldCrossing>& Folding::scan(const Backend& backend, Checks checks,
                                               const std::function<void(double)>& progress) {
    if (gamma_shape() == 0)
        return crossings_;
    const FoldScan scan(plan_, gamma_shape());
    const SeriesWhitener whitener(backend, checks, scan.padded_samples());
    FoldPeakFinder finder(backend, checks, scan.ranges().front().bins, plan_.fold_bins);
    const std::size_t first = trials_.first + scanned_;
    const auto scan_trial = [&](std::uint64_t task) {
        const std::size_t trial = first + task;
        return scan.needs(trial) ? scan.scan(trial, series_of(trial), whitener, finder) : std::vector<FoldCrossing>{};
    };
    run_in_order(
        trials_.end - first, {threads_, 16 * threads_}, [&] { return scan_trial; },
        [&](const std::vector<FoldCrossing>& more) {
            crossings_.insert(crossings_.end(), more.begin(), more.end());
            progress(to_double(++scanned_) / to_double(trials_.size()));
        });
    return crossings_;
}

std::vector<Periodic> Folding::sources(std::vector<FoldCrossing> crossings, const DedispersionTables& tables,
                                       const std::function<void(std::span<float>)>& subtract) {
    std::vector<std::once_flag> subtracted(trials_.end);
    const auto read = [&](std::size_t trial) {
        if (subtract)
            std::call_once(subtracted[trial], [&] {
                std::vector<float> values = series_of(trial);
                subtract(values);
                file_.write(trial, values);
            });
        return series_of(trial);
    };
    const FoldedSeries series{read,
                              [this](std::size_t trial, std::span<const float> values) { file_.write(trial, values); },
                              gamma_shape(), subtract != nullptr};
    return refined_sources(plan_, tables, series, std::move(crossings), threads_);
}

} // namespace ozma::dispersed
