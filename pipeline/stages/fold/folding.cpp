#include "pipeline/stages/fold/folding.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/stages/fold/fold_peaks.hpp"
#include "pipeline/storage/state.hpp"

#include <fmt/core.h>

namespace ozma::dispersed {
namespace {

std::uint64_t series_bytes(const Octave& octave, std::size_t trials) {
    return trials * octave.bins * sizeof(float);
}

InputError lack_of_room(std::uint64_t bytes, const std::filesystem::path& folder) {
    return InputError{fmt::format("folding needs {} of temporary files, and {} lacks the room; set TMPDIR, raise "
                                  "--min-period or narrow the range of DMs",
                                  with_prefix(to_double(bytes), "B", 3), folder.string())};
}

ScratchFile open_series(const Octave& octave, std::size_t trials, const std::filesystem::path& folder) {
    std::optional<ScratchFile> file = ScratchFile::with_room(folder, series_bytes(octave, trials));
    if (!file)
        throw lack_of_room(series_bytes(octave, trials), folder);
    return std::move(*file);
}

// Near the run's ends, up to half of a sweep's channels lie outside it. Scaling the sums there up to the whole band
// keeps a bright source steady, so that it leaves nothing when it is subtracted.
void make_up_for_ends(const Band& band, double dm, std::size_t bin, std::size_t first_bin, std::span<float> values) {
    const double end = to_double(band.samples);
    const double reach = std::abs(dm) * band.sweep / 2;
    const auto time_of = [&](std::size_t i) { return (to_double(first_bin + i) + 0.5) * to_double(bin); };
    if (band.channels.size() == 1 || (time_of(0) >= reach && time_of(values.size()) <= end - reach))
        return;
    const auto channels_before = [&](double delay) {
        return std::ranges::lower_bound(band.channels, delay, {}, &Channel::delay) - band.channels.begin();
    };
    for (std::size_t i = 0; i < values.size(); ++i)
        if (const double time = time_of(i); reach > 0 && (time < reach || time > end - reach)) {
            const double inside = to_double(std::abs(channels_before((end - time) / dm) - channels_before(-time / dm)));
            values[i] *= static_cast<float>(1 / std::max(inside / to_double(band.channels.size()), 0.4));
        }
}

} // namespace

Folding::Folding(const DmPlan& plan, IndexRange trials, const std::filesystem::path& folder, std::size_t threads)
    : plan_(plan), octave_(plan.octaves[plan.folded_octave]), trials_(trials), threads_(threads),
      file_(open_series(octave_, trials.size(), folder)) {}

void Folding::check_room(const DmPlan& plan, std::size_t trials, const std::filesystem::path& folder) {
    const std::uint64_t bytes = series_bytes(plan.octaves[plan.folded_octave], trials);
    if (!ScratchFile::has_room(folder, bytes))
        throw lack_of_room(bytes, folder);
}

std::uint64_t Folding::place_of(std::size_t trial, std::size_t bin) const {
    return ((trial - trials_.first) * octave_.bins + bin) * sizeof(float);
}

void FoldCrossing::store(State& state) {
    state("trial", trial)("range", range)("period", train.period)("start", train.start)("width", train.width)(
        "snr", train.snr)("limit", limit)("is_fitted", is_fitted);
}

void Folding::store(State& state) {
    state("bins", bins_)("gamma_shape", gamma_shape_)("scanned", scanned_)("crossings", crossings_);
    for (std::size_t trial = trials_.first; trial < trials_.end; ++trial)
        state.stream("series", bins_,
                     [this, trial, reads = state.reads()](std::uint64_t first, std::span<float> values) {
                         if (reads)
                             file_.write(place_of(trial, first), std::as_bytes(values));
                         else
                             file_.read(place_of(trial, first), std::as_writable_bytes(values));
                     });
}

std::uint64_t Folding::thread_bytes(const DmPlan& plan) {
    return plan.period ? 12 * sizeof(float) * plan.octaves[plan.folded_octave].bins : 0;
}

void Folding::add(const SeriesPiece& piece) {
    gamma_shape_ = std::max(gamma_shape_, piece.gamma_shape);
    const auto scale = static_cast<float>(1 / std::sqrt(piece.gamma_shape));
    std::vector<float> scaled(piece.bins.size());
    bins_ = piece.bins.end;
    for (std::size_t trial = std::max(piece.trials.first, trials_.first);
         trial < std::min(piece.trials.end, trials_.end); ++trial) {
        std::ranges::transform(piece.values.subspan((trial - piece.trials.first) * piece.pitch, scaled.size()),
                               scaled.begin(), [&](float value) { return value * scale; });
        make_up_for_ends(plan_.band, octave_.trials[trial].dm, octave_.bin, piece.bins.first, scaled);
        file_.write(place_of(trial, piece.bins.first), std::as_bytes(std::span(scaled)));
    }
}

std::vector<float> Folding::series_of(std::size_t trial) const {
    std::vector<float> series(octave_.bins);
    file_.read(place_of(trial, 0), std::as_writable_bytes(std::span(series)));
    return series;
}

const std::vector<FoldCrossing>& Folding::scan(const Backend& backend, Checks checks,
                                               const std::function<void(double)>& progress) {
    if (gamma_shape_ == 0)
        return crossings_;
    const FoldScan scan(plan_, gamma_shape_);
    FoldPeakFinder finder(backend, checks, scan.ranges().front().bins, plan_.fold_bins);
    const std::size_t first = trials_.first + scanned_;
    const auto scan_trial = [&](std::uint64_t task) {
        const std::size_t trial = first + task;
        return scan.needs(trial) ? scan.scan(trial, series_of(trial), finder) : std::vector<FoldCrossing>{};
    };
    run_in_order(
        trials_.end - first, {threads_, 16 * threads_}, [&] { return scan_trial; },
        [&](const std::vector<FoldCrossing>& more) {
            crossings_.insert(crossings_.end(), more.begin(), more.end());
            progress(to_double(++scanned_) / to_double(trials_.size()));
        });
    return crossings_;
}

std::vector<Periodic> Folding::sources(std::vector<FoldCrossing> crossings, const DedispersionTables& tables) {
    const FoldedSeries series{[this](std::size_t trial) { return series_of(trial); },
                              [this](std::size_t trial, std::span<const float> values) {
                                  file_.write(place_of(trial, 0), std::as_bytes(values));
                              },
                              gamma_shape_};
    return refined_sources(plan_, tables, series, std::move(crossings), threads_);
}

} // namespace ozma::dispersed
