#include "pipeline/stages/dedisperse/pulse_fit.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/dedisperse/zero_dm.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"
#include "pipeline/stages/noise/blocks.hpp"

#include <numbers>
#include <numeric>

namespace ozma::dispersed {
namespace {

constexpr double boxcar_sigmas = 2.8; // the width of the boxcar that suits a Gaussian best
constexpr double least_sigma = 0.45;  // in bins; a narrower template would fall between their centres
// Noise gives the best of all ranges of groups an S/N whose square is up to this much above the whole band's.
constexpr double narrower_band_cost = 10;
// The bins around an event are so few that they show only this large an excess of variance for certain.
constexpr double certain_excess = 2;

// A pulse's course through the groups, in bins.
struct Course {
    double time = 0;  // in the middle of the band's sweep
    double dm = 0;    // beyond the trial's
    double sigma = 1; // of the template
};

// A template's product with the data, and the variance of that in noise.
struct Match {
    double sum = 0;
    double variance = 0;

    Match& operator+=(const Match& other) { return *this = {sum + other.sum, variance + other.variance}; }
    [[nodiscard]] double snr() const { return variance > 0 ? sum / std::sqrt(variance) : 0; }
};

// Of an event or its fit.
template <typename Pulse>
double snr_of(const Pulse& pulse) {
    return pulse.energy / pulse.width * std::sqrt(pulse.gamma_shape);
}

class PulseFitter {
public:
    PulseFitter(const Event& event, IndexRange groups, GroupSums sums)
        : sums_(std::move(sums)), bin_(to_double(sums_.octave.bin)), trial_dm_(event.dm), band_(groups),
          bins_(sums_.values.size() / sums_.gamma_shapes.size()), course_{
                                                                      event.time / bin_ - to_double(sums_.first_bin), 0,
                                                                      std::max(event.width / bin_ / boxcar_sigmas,
                                                                               least_sigma)} {
        const DmPlan& plan = sums_.plan;
        for (std::size_t index = 0; index < plan.groups.size(); ++index) {
            const IndexRange channels = plan.groups[index];
            const double lever = plan.delay_of(channels) / bin_;
            const auto in_run = std::ranges::count_if(
                std::span(plan.band.channels).subspan(channels.first, channels.size()), [&](const Channel& channel) {
                    const double arrival = event.time + event.dm * channel.delay;
                    return arrival >= 0 && arrival <= to_double(plan.band.samples);
                });
            const std::span values = std::span(sums_.values).subspan(index * bins_, bins_);
            groups_.push_back({values,
                               {values.begin(), values.end()},
                               lever,
                               event.dm * lever - std::round(event.dm * lever),
                               sums_.gamma_shapes[index] * to_double(in_run) / to_double(channels.size())});
        }
        const double white =
            event.width / bin_ * std::reduce(&sums_.gamma_shapes[groups.first], sums_.gamma_shapes.data() + groups.end);
        excess_variance_ = std::max(white / event.gamma_shape, 1.0);
        subtract_baselines();
        if (event.isolated)
            level_brighter_pulses(std::max<std::size_t>(whole_up(event.width / bin_), 1));
        weight_groups(std::max<std::size_t>(whole_up(event.width / bin_), 1));
    }

    void fit_course_and_band() {
        constexpr int max_rounds = 3;
        for (int round = 0; round < max_rounds; ++round) {
            fit_course();
            const IndexRange before = std::exchange(band_, best_band());
            if (before.first == band_.first && before.end == band_.end)
                break;
            if (round + 1 == max_rounds)
                fit_course();
        }
        // Red noise grows with the width and varies along the run, so it is measured again here.
        const std::vector<double> running = running_sums(profile());
        const std::size_t width = best_boxcar(running).width;
        if (const double here = excess_variance_of(running, width, to_double(width) * variance()).safe;
            excess_variance_ > 1.01 || here > certain_excess)
            excess_variance_ = std::max(excess_variance_, here);
    }

    [[nodiscard]] std::optional<PulseFit> result(const Event& event) const {
        constexpr double beyond_doubt = 1.25; // times the threshold: no fit takes such an event away
        const Boxed best = best_boxcar(running_sums(profile()));
        if (!(best.sum > 0) || variance() == 0)
            return std::nullopt;
        const double gamma_shape = to_double(best.width) * variance();
        const double snr =
            std::max(match(course_).snr(), best.sum / std::sqrt(gamma_shape)) / std::sqrt(excess_variance_);
        return PulseFit{.time = (course_.time + to_double(sums_.first_bin)) * bin_,
                        .dm = trial_dm_ + course_.dm,
                        .dm_error = dm_error(),
                        .width = to_double(best.width) * bin_,
                        .energy = best.sum / variance() * bin_,
                        .gamma_shape = gamma_shape / excess_variance_,
                        .channels = sums_.plan.channels_of(band_),
                        .crosses = event.energy > beyond_doubt * event.threshold_energy ||
                                   snr > event.threshold_energy / event.width * std::sqrt(event.gamma_shape)};
    }

    [[nodiscard]] bool is_on_a_step() const {
        std::vector<float> values = profile();
        const Boxed pulse = best_boxcar(running_sums(values));
        add_to(values, level_);
        return dispersed::is_on_a_step(values, {pulse.first, pulse.first + pulse.width}, pulse.sum);
    }

    [[nodiscard]] bool vanishes_in_zero_dm_filter() const {
        std::vector<PulseInGroup> live;
        for (const Group& group : band())
            if (group.variance > 0)
                live.push_back({group.with_baseline, std::lround(trial_dm_ * group.lever), group.variance,
                                arrival(group, course_)});
        const Match all = match(course_);
        return all.sum > 0 && dispersed::vanishes_in_zero_dm_filter(live, course_.sigma, all.sum / all.variance);
    }

private:
    struct Group {
        std::span<float> values;
        std::vector<float> with_baseline;
        double lever = 0;    // bins of delay at DM 1
        double rounding = 0; // the part of its delay at the trial's DM that the tree left in
        double variance = 0; // of one bin, in the channels that the pulse crosses within the run
    };

    struct Boxed {
        std::size_t first = 0;
        std::size_t width = 1;
        double sum = 0;
    };

    [[nodiscard]] std::span<const Group> band() const { return std::span(groups_).subspan(band_.first, band_.size()); }
    [[nodiscard]] static double arrival(const Group& group, const Course& course) {
        return course.time + course.dm * group.lever + group.rounding;
    }
    [[nodiscard]] double variance() const {
        return std::transform_reduce(band().begin(), band().end(), 0.0, std::plus{},
                                     [](const Group& group) { return group.variance; });
    }

    // The mean and the standard deviation of the band's levers.
    [[nodiscard]] std::pair<double, double> levers() const {
        double sum = 0;
        double squares = 0;
        for (const Group& group : band()) {
            sum += group.variance * group.lever;
            squares += group.variance * group.lever * group.lever;
        }
        if (std::ranges::count_if(band(), [](const Group& group) { return group.variance > 0; }) < 2)
            return {band().front().lever, 0};
        const double mean = sum / variance();
        return {mean, std::sqrt(std::max(squares / variance() - mean * mean, 0.0))};
    }

    // Each group loses its mean, and its share of the level under the band's series.
    void subtract_baselines() {
        std::vector<float> sums(bins_);
        for (const Group& group : band())
            std::ranges::transform(sums, group.values, sums.begin(), std::plus{});
        const double in_band = variance();
        const std::size_t widest = sums_.octave.widest_bins();
        level_ = sums;
        subtract_baseline(sums, bins_, baseline_widths * widest, widest, std::max(in_band, 1e-30));
        std::ranges::transform(level_, sums, level_.begin(), std::minus{});
        const double reach = 1.5 * boxcar_sigmas * course_.sigma + 1;
        for (const Group& group : groups_) {
            const bool is_in_band = &group >= band().data() && &group < band().data() + band().size();
            std::vector<float> around;
            for (std::size_t i = 0; i < bins_; ++i) {
                group.values[i] -=
                    is_in_band && in_band > 0 ? static_cast<float>(group.variance / in_band) * level_[i] : 0;
                if (std::abs(to_double(i) - course_.time) > reach)
                    around.push_back(group.values[i]);
            }
            const float mean = clipped_moments(around).mean;
            for (float& value : group.values)
                value = group.variance > 0 ? value - mean : 0;
        }
    }

    // A far brighter pulse at about this DM would draw the fit to itself, and would fail this one in the zero-DM
    // filter.
    void level_brighter_pulses(std::size_t width) {
        constexpr double least_ratio = 2;
        const std::vector<double> running = running_sums(profile());
        const auto sum_from = [&](std::size_t first) {
            return running[std::min(first + width, bins_)] - running[first];
        };
        const auto own = static_cast<std::size_t>(
            std::clamp(std::round(course_.time - to_double(width) / 2), 0.0, to_double(bins_)));
        for (std::size_t first = 0; first + width <= bins_ && sum_from(own) > 0; ++first)
            if (sum_from(first) > least_ratio * sum_from(own) && (first + width < own || first > own + width))
                for (Group& group : groups_)
                    for (std::size_t i = first; i < first + width; ++i)
                        group.with_baseline[i] -= std::exchange(group.values[i], 0.0F);
    }

    // A group that is far noisier than most, for pulses of this width, counts by its inverse variance.
    void weight_groups(std::size_t width) {
        std::vector<float> excesses;
        for (const Group& group : groups_)
            excesses.push_back(static_cast<float>(
                group.variance > 0
                    ? excess_variance_of(running_sums(group.values), width, to_double(width) * group.variance).likely
                    : 1));
        std::vector<float> sorted = excesses;
        const float usual = median(sorted);
        for (std::size_t i = 0; i < groups_.size(); ++i)
            if (const float excess = excesses[i] / usual; excess > certain_excess) {
                for (float& value : groups_[i].values)
                    value /= excess;
                for (float& value : groups_[i].with_baseline)
                    value /= excess;
                groups_[i].variance /= excess;
                excess_variance_ = std::min<double>(excess_variance_, std::max(usual, 1.02F));
            }
    }

    [[nodiscard]] Match match(const Group& group, const Course& course) const {
        const double centre = arrival(group, course);
        const auto bin_at = [&](double time) {
            return static_cast<std::size_t>(std::clamp(time, 0.0, to_double(bins_)));
        };
        Match match;
        for (std::size_t i = bin_at(centre - 4 * course.sigma); i < bin_at(centre + 4 * course.sigma + 1); ++i) {
            const double height = std::exp(-std::pow((to_double(i) + 0.5 - centre) / course.sigma, 2) / 2);
            match += {height * group.values[i], height * height * group.variance};
        }
        return match;
    }

    [[nodiscard]] Match match(const Course& course) const {
        Match all;
        for (const Group& group : band())
            all += match(group, course);
        return all;
    }

    // A compass search. The tilt turns about the middle of the pulse's band, so that it is independent of the time.
    void fit_course() {
        constexpr int max_moves = 60;
        const auto [pivot, spread] = levers();
        const double widest = to_double(sums_.octave.widest_bins());
        double best = match(course_).snr();
        double step = 0.5;
        // The errors are about 1.4 / S/N in these units.
        for (int move = 0; move < max_moves && step * std::max(best, 5.0) > 0.15; ++move) {
            const Course from = course_;
            const double before = best;
            for (const double size : {-step, step}) {
                const double tilt = spread > 0 ? size * from.sigma / spread : 0;
                for (const Course& course :
                     {Course{from.time + size * from.sigma, from.dm, from.sigma},
                      Course{from.time - tilt * pivot, from.dm + tilt, from.sigma},
                      Course{from.time, from.dm, std::clamp(from.sigma * std::exp(size), least_sigma, widest)}})
                    if (const double snr = match(course).snr(); snr > best)
                        std::tie(best, course_) = std::pair(snr, course);
            }
            step /= best > before ? 1 : 2;
        }
    }

    [[nodiscard]] IndexRange best_band() const {
        std::vector<Match> matches;
        Match whole;
        for (const Group& group : groups_)
            whole += matches.emplace_back(match(group, course_));
        IndexRange best{0, groups_.size()};
        double highest = std::sqrt(std::pow(std::max(whole.snr(), 0.0), 2) + narrower_band_cost * excess_variance_);
        for (std::size_t first = 0; first < matches.size(); ++first) {
            Match some;
            for (std::size_t last = first; last < matches.size(); ++last)
                if ((some += matches[last]).snr() > highest)
                    std::tie(highest, best) = std::pair(some.snr(), IndexRange{first, last + 1});
        }
        return best;
    }

    // The band's series along the fitted course. The pulse keeps its place in the band's middle.
    [[nodiscard]] std::vector<float> profile() const {
        const double pivot = levers().first;
        std::vector<float> sums(bins_);
        for (const Group& group : band()) {
            const auto shift =
                static_cast<std::size_t>(std::lround(course_.dm * (group.lever - pivot) + group.rounding));
            for (std::size_t i = 0; i < bins_; ++i)
                sums[i] += i + shift < bins_ ? group.values[i + shift] : 0;
        }
        return sums;
    }

    // Of those that hold the pulse's centre.
    [[nodiscard]] Boxed best_boxcar(std::span<const double> running) const {
        const double centre = course_.time + course_.dm * levers().first;
        Boxed best;
        for (std::size_t width = 1; width <= 2 * sums_.octave.widest_bins(); ++width)
            for (auto first = static_cast<std::size_t>(std::max(centre - to_double(width), 0.0));
                 to_double(first) <= centre + 0.5 && first + width <= bins_; ++first)
                if (const double sum = running[first + width] - running[first];
                    sum / std::sqrt(to_double(width)) > best.sum / std::sqrt(to_double(best.width)))
                    best = {first, width, sum};
        return best;
    }

    // A Gaussian is timed to sqrt(2) sigma / (S/N). Within each group the tree has rounded the channels' delays, which
    // moves the group's arrival by about this much whatever the S/N.
    [[nodiscard]] double dm_error() const {
        constexpr double group_rounding = 0.06;
        const double snr = match(course_).snr() / std::sqrt(excess_variance_);
        const double spread = levers().second;
        return spread > 0 && snr > 0 ? std::hypot(std::numbers::sqrt2 * course_.sigma / snr,
                                                  group_rounding / std::sqrt(to_double(band_.size()))) /
                                           spread
                                     : std::numeric_limits<double>::infinity();
    }

    GroupSums sums_;
    double bin_;
    double trial_dm_;
    IndexRange band_; // the groups that the pulse fills
    std::size_t bins_;
    Course course_;
    std::vector<Group> groups_;
    std::vector<float> level_;   // that was under the event's series
    double excess_variance_ = 1; // of the event's series, over white noise
};

} // namespace

bool fit_pulse(Event& event, IndexRange groups, GroupSums sums) {
    const bool has_channels = sums.gamma_shapes.size() > 1;
    PulseFitter fitter(event, groups, std::move(sums));
    if (has_channels) {
        fitter.fit_course_and_band();
        event.fit = fitter.result(event);
    }
    const bool is_common = has_channels && fitter.vanishes_in_zero_dm_filter();
    const bool was_on_a_step = std::exchange(event.undispersed, is_common || fitter.is_on_a_step());
    std::optional<PulseFit>& fit = event.fit;
    // The tree's rounding may happen to suit the pulse better than the fitted course's does. But if the fit's own
    // baseline leaves it not even half, then the event was an error of the series' baseline.
    if (fit && snr_of(*fit) < snr_of(event)) {
        event.undispersed = event.undispersed || (was_on_a_step && !event.isolated) ||
                            (snr_of(*fit) < snr_of(event) / 2 && fit->energy < event.energy / 2);
        std::tie(fit->width, fit->energy, fit->gamma_shape) = std::tie(event.width, event.energy, event.gamma_shape);
    }
    return is_common || (fit && std::abs(fit->dm) < least_dm_errors * fit->dm_error);
}

} // namespace ozma::dispersed
