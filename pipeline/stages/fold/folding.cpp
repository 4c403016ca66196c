#include "pipeline/stages/fold/folding.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"
#include "pipeline/storage/state.hpp"

#include <fmt/core.h>

#include <numeric>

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

// Whether a period is a simple ratio of a source's, so nearly that their pulses would stay together.
bool is_harmonic(double period, double width, const Periodic& source, double samples) {
    constexpr int max_factor = 8;
    const double tolerance = std::max(width, source.event.width) / samples;
    for (int below = 1; below <= max_factor; ++below) {
        const double above = period / source.period * below;
        if (above < max_factor + 0.5 && std::abs(above - std::round(above)) < tolerance * above)
            return true;
    }
    return false;
}

// `bin` is the length of the train's bins, in samples. `gamma_shape` is that of the train's sum, allowing for the
// noise's measured `variance`.
Periodic periodic_of(const PulseTrain& train, double bin, double gamma_shape, double variance, const Octave& octave,
                     std::size_t trial) {
    return {{.time = (train.start + train.width / 2) * bin,
             .dm = octave.trials[trial].dm,
             .width = train.width * bin,
             .energy = train.snr / std::sqrt(variance * gamma_shape) * train.width * bin,
             .gamma_shape = gamma_shape,
             .dm_trial = trial},
            train.period * bin};
}

} // namespace

std::vector<Periodic> unrefined_sources(const DmPlan& plan, double gamma_shape, std::vector<FoldCrossing> crossings) {
    const Octave& octave = plan.octaves[plan.folded_octave];
    const FoldScan scan(plan, gamma_shape);
    std::ranges::stable_sort(crossings, std::greater{}, [](const FoldCrossing& one) { return one.train.snr; });
    std::vector<Periodic> sources;
    for (const FoldCrossing& crossing : crossings) {
        const PeriodRange& range = scan.ranges()[crossing.range];
        const PulseTrain& train = crossing.train;
        const double bin = to_double(octave.bin * range.factor);
        if (sources.size() < max_sources && std::ranges::none_of(sources, [&](const Periodic& source) {
                return is_harmonic(train.period * bin, train.width * bin, source, to_double(plan.band.samples));
            }))
            sources.push_back(
                periodic_of(train, bin, gamma_shape * to_double(range.factor * range.bins) * train.width / train.period,
                            1, octave, crossing.trial));
    }
    return sources;
}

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
        "snr", train.snr)("limit", limit);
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
    return plan.period ? 7 * sizeof(float) * plan.octaves[plan.folded_octave].bins : 0;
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
        file_.write(place_of(trial, piece.bins.first), std::as_bytes(std::span(scaled)));
    }
}

std::vector<float> Folding::series_of(std::size_t trial, std::span<const Periodic> without) const {
    std::vector<float> series(octave_.bins);
    file_.read(place_of(trial, 0), std::as_writable_bytes(std::span(series)));
    for (const Periodic& source : without)
        Profile(series, source.period / to_double(octave_.bin)).subtract_from(series);
    return series;
}

// Climbs to the best DM and period nearby, in finer bins and with exact phases.
Periodic Folding::refined(const FoldCrossing& crossing, const PeriodRange& range,
                          std::span<const Periodic> known) const {
    const std::size_t factor = std::max<std::size_t>(range.factor / 4, 1);
    const double finer = to_double(range.factor) / to_double(factor);
    const auto load = [&](std::size_t trial) {
        return downsampled(series_of(trial, known), factor,
                           whole_up(std::max(8 * crossing.train.period * finer, 256.0)));
    };
    std::size_t trial = crossing.trial;
    std::vector<float> series = load(trial);
    PulseTrain best = Profile(series, crossing.train.period * finer).best_train();
    const auto try_period = [&](std::span<const float> values, double period) {
        const PulseTrain train = Profile(values, period).best_train();
        const bool better = train.snr > best.snr;
        best = better ? train : best;
        return better;
    };
    const double dm_bins = octave_.trials.size() > 1 ? (octave_.trials.back().dm - octave_.trials.front().dm) /
                                                           to_double(octave_.trials.size() - 1) * plan_.band.sweep /
                                                           to_double(octave_.bin * factor)
                                                     : 0;
    for (const double drift : {1.0 / 4, 1.0 / 8, 1.0 / 32}) { // over the whole series, in widths
        const PulseTrain centre = best;
        for (int step = -6; step <= 6; ++step)
            try_period(series, centre.period * (1 + step * drift * centre.width / to_double(series.size())));
        const std::size_t stride = dm_bins > 0 ? whole_up(2 * drift * best.width / dm_bins) : octave_.trials.size();
        for (const std::size_t other : {trial - 2 * stride, trial - stride, trial + stride, trial + 2 * stride})
            if (other < octave_.trials.size()) // one below the first has wrapped round
                if (std::vector<float> values = load(other); try_period(values, best.period))
                    std::tie(trial, series) = std::pair(other, std::move(values));
    }

    // The noise is measured in what is left once the profile is subtracted.
    const Profile profile(series, best.period);
    profile.subtract_from(series);
    const double turns = to_double(series.size()) / best.period;
    const double squares = std::inner_product(series.begin(), series.end(), series.begin(), 0.0);
    const double white =
        std::clamp(squares / std::max(to_double(series.size()) - to_double(profile.phases()), 1.0), 1e-6, 1.0);
    const std::size_t width = whole_up(best.width);
    const double variance = white * excess_variance_of(running_sums(series), width, white * to_double(width)).likely;

    return periodic_of(best, to_double(octave_.bin * factor),
                       gamma_shape_ * to_double(factor) * best.width * turns / variance, variance, octave_, trial);
}

// A source also crosses at other DMs, at its harmonics and near them. Drops the crossings that fade once the known
// sources' profiles are subtracted.
void Folding::drop_explained(std::vector<FoldCrossing>& crossings, const FoldScan& scan,
                             std::span<const Periodic> known) const {
    std::erase_if(crossings, [&](const FoldCrossing& crossing) {
        const double bin = to_double(octave_.bin * scan.ranges()[crossing.range].factor);
        return is_harmonic(crossing.train.period * bin, crossing.train.width * bin, known.back(),
                           to_double(plan_.band.samples));
    });
    std::vector<IndexRange> groups; // the crossings of each trial
    for (std::size_t i = 0; i < crossings.size(); ++i) {
        if (i == 0 || crossings[i].trial != crossings[i - 1].trial)
            groups.push_back({i, i});
        ++groups.back().end;
    }
    run_all(groups.size(), threads_, [&](std::size_t group) {
        const std::vector<float> series = series_of(crossings[groups[group].first].trial, known);
        std::vector<float> own;
        for (std::size_t i = groups[group].first; i < groups[group].end; ++i) {
            FoldCrossing& crossing = crossings[i];
            if (own.empty() || crossing.range != crossings[i - 1].range)
                own = scan.ranges()[crossing.range].prepared(series);
            const PulseTrain left = Profile(own, crossing.train.period).best_train();
            if (steady_snr(own, left) < std::max(crossing.limit - 1, crossing.train.snr / 2) ||
                left.snr < 0.95 * crossing.limit)
                crossing.train.snr = 0;
        }
    });
    std::erase_if(crossings, [](const FoldCrossing& crossing) { return crossing.train.snr == 0; });
}

const std::vector<FoldCrossing>& Folding::scan(const std::function<void(double)>& progress) {
    if (gamma_shape_ == 0)
        return crossings_;
    const FoldScan scan(plan_, gamma_shape_);
    const std::size_t first = trials_.first + scanned_;
    const auto scan_trial = [&](std::uint64_t task) {
        const std::size_t trial = first + task;
        return scan.needs(trial) ? scan.scan(trial, series_of(trial, {})) : std::vector<FoldCrossing>{};
    };
    run_in_order(
        trials_.end - first, {threads_, 16 * threads_}, [&] { return scan_trial; },
        [&](const std::vector<FoldCrossing>& more) {
            crossings_.insert(crossings_.end(), more.begin(), more.end());
            progress(to_double(++scanned_) / to_double(trials_.size()));
        });
    return crossings_;
}

std::vector<Periodic> Folding::sources(std::vector<FoldCrossing> crossings) const {
    if (crossings.empty())
        return {};
    const FoldScan scan(plan_, gamma_shape_);
    std::vector<Periodic> sources;
    while (!crossings.empty() && sources.size() < max_sources) {
        const auto best =
            std::ranges::max_element(crossings, {}, [](const FoldCrossing& one) { return one.train.snr; });
        sources.push_back(refined(*best, scan.ranges()[best->range], sources));
        const std::size_t before = crossings.size();
        crossings.erase(best);
        drop_explained(crossings, scan, sources);
        sources.back().event.members = before - crossings.size();
    }
    return sources;
}

} // namespace ozma::dispersed
