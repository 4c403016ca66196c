#include "pipeline/search/pulse/folding.hpp"

#include "pipeline/number.hpp"
#include "pipeline/quantity.hpp"
#include "pipeline/search/pulse/scatter.hpp"

#include <fmt/core.h>

#include <numeric>

namespace ozma::pulse {
namespace {

constexpr std::size_t most_sources = 32;

ScratchFile open_series(const Octave& octave, const std::filesystem::path& folder) {
    const std::uint64_t bytes = octave.trials.size() * octave.bins * sizeof(float);
    std::optional<ScratchFile> file = ScratchFile::with_room(folder, bytes);
    if (!file)
        throw InputError(fmt::format("folding needs {} of temporary files, and {} lacks the room; set TMPDIR, raise "
                                     "--min-period or narrow the range of DMs",
                                     with_prefix(real(bytes), "B", 3), folder.string()));
    return std::move(*file);
}

// Whether a period is a simple ratio of a source's, so nearly that their pulses would stay together.
bool is_harmonic(double period, double width, const Periodic& source, double ticks) {
    constexpr int most_factor = 8;
    const double tolerance = std::max(width, source.event.width) / ticks;
    for (int below = 1; below <= most_factor; ++below) {
        const double above = period / source.period * below;
        if (above < most_factor + 0.5 && std::abs(above - std::round(above)) < tolerance * above)
            return true;
    }
    return false;
}

} // namespace

Folding::Folding(const Plan& plan, const std::filesystem::path& folder, std::size_t threads)
    : plan_(plan), octave_(plan.octaves[plan.folded_octave]), threads_(threads), file_(open_series(octave_, folder)) {}

std::uint64_t Folding::thread_bytes(const Plan& plan) {
    return plan.period ? 7 * sizeof(float) * plan.octaves[plan.folded_octave].bins : 0;
}

void Folding::add(const SeriesPiece& piece) {
    shape_ = std::max(shape_, piece.shape);
    const auto scale = static_cast<float>(1 / std::sqrt(piece.shape));
    std::vector<float> scaled(piece.bins.size());
    for (std::size_t i = 0; i < piece.trials.size(); ++i) {
        std::ranges::transform(piece.values.subspan(i * piece.pitch, scaled.size()), scaled.begin(),
                               [&](float value) { return value * scale; });
        file_.write(((piece.trials.first + i) * octave_.bins + piece.bins.first) * sizeof(float),
                    std::as_bytes(std::span(scaled)));
    }
}

std::vector<float> Folding::series_of(std::size_t trial, std::span<const Periodic> without) const {
    std::vector<float> series(octave_.bins);
    file_.read(trial * octave_.bins * sizeof(float), std::as_writable_bytes(std::span(series)));
    for (const Periodic& source : without)
        Profile(series, source.period / real(octave_.bin)).subtract_from(series);
    return series;
}

// Climbs to the best DM and period nearby, in finer bins and with exact phases.
Periodic Folding::refined(const Crossing& crossing, const PeriodRange& range, std::span<const Periodic> known) const {
    const std::size_t factor = std::max<std::size_t>(range.factor / 4, 1);
    const double finer = real(range.factor) / real(factor);
    const auto load = [&](std::size_t trial) {
        return coarsened(series_of(trial, known), factor, whole_up(std::max(8 * crossing.train.period * finer, 256.0)));
    };
    std::size_t trial = crossing.trial;
    std::vector<float> series = load(trial);
    Train best = Profile(series, crossing.train.period * finer).best_train();
    const auto try_period = [&](std::span<const float> values, double period) {
        const Train train = Profile(values, period).best_train();
        const bool better = train.snr > best.snr;
        best = better ? train : best;
        return better;
    };
    const double dm_bins = octave_.trials.size() > 1
                               ? (octave_.trials.back().dm - octave_.trials.front().dm) /
                                     real(octave_.trials.size() - 1) * plan_.band.sweep / real(octave_.bin * factor)
                               : 0;
    for (const double drift : {1.0 / 4, 1.0 / 8, 1.0 / 32}) { // over the whole series, in widths
        const Train centre = best;
        for (int step = -6; step <= 6; ++step)
            try_period(series, centre.period * (1 + step * drift * centre.width / real(series.size())));
        const std::size_t stride = dm_bins > 0 ? whole_up(2 * drift * best.width / dm_bins) : octave_.trials.size();
        for (const std::size_t other : {trial - 2 * stride, trial - stride, trial + stride, trial + 2 * stride})
            if (other < octave_.trials.size()) // one below the first has wrapped round
                if (std::vector<float> values = load(other); try_period(values, best.period))
                    std::tie(trial, series) = std::pair(other, std::move(values));
    }

    // The noise is what the profile leaves.
    const Profile profile(series, best.period);
    profile.subtract_from(series);
    const double turns = real(series.size()) / best.period;
    const double squares = std::inner_product(series.begin(), series.end(), series.begin(), 0.0);
    const double white = std::clamp(squares / std::max(real(series.size()) - real(profile.phases()), 1.0), 1e-6, 1.0);
    const std::size_t width = whole_up(best.width);
    const double variance = white * scatter_of(running_sums(series), width, white * real(width)).likely;

    const double bin = real(octave_.bin * factor);
    const double shape = shape_ * real(factor) * best.width * turns / variance;
    return {{.time = (best.start + best.width / 2) * bin,
             .dm = octave_.trials[trial].dm,
             .width = best.width * bin,
             .energy = best.snr / std::sqrt(variance * shape) * best.width * bin,
             .shape = shape,
             .dm_trial = trial},
            best.period * bin};
}

// A source also crosses at other DMs, at its harmonics and beside them. Those fade once its profile is taken off.
void Folding::drop_explained(std::vector<Crossing>& crossings, const FoldScan& scan,
                             std::span<const Periodic> known) const {
    std::erase_if(crossings, [&](const Crossing& crossing) {
        const double bin = real(octave_.bin * scan.ranges()[crossing.range].factor);
        return is_harmonic(crossing.train.period * bin, crossing.train.width * bin, known.back(),
                           real(plan_.band.ticks));
    });
    std::vector<IndexRange> groups; // of one trial
    for (std::size_t i = 0; i < crossings.size(); ++i) {
        if (i == 0 || crossings[i].trial != crossings[i - 1].trial)
            groups.push_back({i, i});
        ++groups.back().end;
    }
    run_all(groups.size(), threads_, [&](std::size_t group) {
        const std::vector<float> series = series_of(crossings[groups[group].first].trial, known);
        std::vector<float> own;
        for (std::size_t i = groups[group].first; i < groups[group].end; ++i) {
            Crossing& crossing = crossings[i];
            if (own.empty() || crossing.range != crossings[i - 1].range)
                own = scan.ranges()[crossing.range].prepared(series);
            const Train left = Profile(own, crossing.train.period).best_train();
            if (steady_snr(own, left) < std::max(crossing.limit - 1, crossing.train.snr / 2) ||
                left.snr < 0.95 * crossing.limit)
                crossing.train.snr = 0;
        }
    });
    std::erase_if(crossings, [](const Crossing& crossing) { return crossing.train.snr == 0; });
}

std::vector<Periodic> Folding::search(const std::function<void(double)>& progress) {
    if (shape_ == 0)
        return {};
    const FoldScan scan(plan_, shape_);
    std::vector<Crossing> crossings;
    std::size_t done = 0;
    const auto scan_trial = [&](std::uint64_t trial) {
        return scan.needs(trial) ? scan.scan(trial, series_of(trial, {})) : std::vector<Crossing>{};
    };
    run_in_order(
        octave_.trials.size(), {threads_, 16 * threads_}, [&] { return scan_trial; },
        [&](const std::vector<Crossing>& more) {
            crossings.insert(crossings.end(), more.begin(), more.end());
            progress(real(++done) / real(octave_.trials.size()));
        });

    std::vector<Periodic> sources;
    while (!crossings.empty() && sources.size() < most_sources) {
        const auto best = std::ranges::max_element(crossings, {}, [](const Crossing& one) { return one.train.snr; });
        sources.push_back(refined(*best, scan.ranges()[best->range], sources));
        const std::size_t before = crossings.size();
        crossings.erase(best);
        drop_explained(crossings, scan, sources);
        sources.back().event.members = before - crossings.size();
    }
    overflowed_ = !crossings.empty();
    return sources;
}

} // namespace ozma::pulse
