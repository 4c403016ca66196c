#include "pipeline/stages/condition/waveform.hpp"

#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/condition/periodic_lines.hpp"

namespace ozma::dispersed {
namespace {

double fraction_of(double turns) {
    return turns - std::floor(turns);
}

std::vector<double> steady_phases(double frequency, std::size_t count) {
    std::vector<double> phases(count);
    for (std::size_t i = 0; i < count; ++i)
        phases[i] = fraction_of(frequency * to_double(i));
    return phases;
}

// How far values scatter from turn to turn, in bins of phase that are about a sample wide.
struct FoldedScatter {
    FoldedScatter(std::span<const float> values, std::span<const float> live, std::span<const double> phases,
                  double frequency)
        : weights(live.begin(), live.end()), precisions(values.size()), is_loud(values.size()) {
        const std::size_t bins = whole_up(1 / frequency);
        const auto bin_at = [&](std::size_t i) { return static_cast<std::size_t>(phases[i] * to_double(bins)) % bins; };
        std::vector<std::vector<float>> fold(bins);
        for (std::size_t i = 0; i < values.size(); ++i)
            if (live[i] > 0)
                fold[bin_at(i)].push_back(values[i]);
        std::vector<float> middles(bins);
        std::vector<float> deviations(bins);
        for (std::size_t bin = 0; bin < bins; ++bin)
            if (std::vector<float>& own = fold[bin]; !own.empty()) {
                middles[bin] = subtract_median(own);
                // Noise has 4 in 5 distances under 1.28 sigma. Their median would miss a spike that few turns sample.
                deviations[bin] = value_at_rank(own, (own.size() - 1) * 4 / 5) / 1.28F;
            }
        std::vector<float> measured = deviations;
        std::erase(measured, 0.0F);
        const float usual = measured.empty() ? 1 : median(measured);
        // A deviation from n distances has a relative error of 0.9 / sqrt(n), and 5 errors are allowed.
        const auto stands_out = [&](std::size_t bin) {
            return deviations[bin % bins] > usual * (1 + 4.5 / std::sqrt(to_double(fold[bin % bins].size())));
        };

        std::vector<float> scaled(values.size());
        for (std::size_t i = 0; i < values.size(); ++i)
            scaled[i] = live[i] * (values[i] - middles[bin_at(i)]) / std::max(deviations[bin_at(i)], usual);
        level_outliers(scaled, weights, 1);
        for (std::size_t i = 0; i < values.size(); ++i) {
            const std::size_t bin = bin_at(i);
            const float ratio = stands_out(bin) ? usual / deviations[bin] : 1;
            precisions[i] = weights[i] * ratio * ratio;
            is_loud[i] = stands_out(bin + bins - 1) || stands_out(bin) || stands_out(bin + 1);
        }
    }

    // These are [sample].
    std::vector<float> weights;    // 0 for blanks and outliers, and otherwise 1
    std::vector<float> precisions; // the weights over the variance at their phase, relative to the usual one
    std::vector<bool> is_loud;     // whether its bin or a neighbour scatters clearly more than most
};

class WaveformFitter {
public:
    // Keeps a reference to the series.
    WaveformFitter(std::span<const float> series, double frequency)
        : series_(series), count_(series.size()), frequency_(frequency), cycles_(frequency * to_double(count_)),
          weights_(weights_in_fold(series, frequency)), phases_(steady_phases(frequency, count_)), gains_(count_, 1),
          level_(count_), model_(count_), slopes_(count_), residual_(series.begin(), series.end()) {}

    // Weights change only once a fit has settled. A stretch that lost its weight sooner would never be fitted.
    Waveform fit() {
        const std::vector<float> live = weights_without_blanks(series_);
        settle();
        weights_ = FoldedScatter(residual_, live, phases_, frequency_).precisions;
        settle();
        FoldedScatter scatter(residual_, live, phases_, frequency_);
        for (std::size_t i = 0; i < count_; ++i)
            model_[i] += scatter.is_loud[i] ? live[i] * residual_[i] : 0;
        return {model_, std::move(scatter.weights)};
    }

private:
    void settle() {
        constexpr int most_steps = 8;
        constexpr double least_gain = 20; // in chi-squared, for another step
        // A harmonic near the sample rate is aliased to a slow wave. The shape must have it before the level can.
        std::ranges::fill(level_, 0.0F);
        fit_shape();
        for (int step = 0; step < most_steps; ++step) {
            const double gained = fit_wander();
            fit_shape();
            if (gained < least_gain)
                return;
        }
    }

    [[nodiscard]] double mean_square(std::span<const float> values) const {
        double sum = 0;
        for (std::size_t i = 0; i < count_; ++i)
            sum += weights_[i] * values[i] * values[i];
        return std::max(sum / to_double(count_), 1e-12);
    }

    // Doubles `pieces` while that raises the score. What a fit leaves is alike in every chunk, and adds up in a fold of
    // the whole run. So the spline gets twice as many as that, up to `most`.
    template <std::size_t Parts>
    Spline<Parts> generous_spline(const std::vector<SplineBlock<Parts>>& blocks, std::size_t& pieces, double most,
                                  double stiffness, int most_failures) const {
        const double variance = mean_square(residual_);
        const auto with = [&](std::size_t wanted) {
            return Spline<Parts>(blocks, std::min(wanted, whole_up(most)), stiffness);
        };
        double best = with(pieces).score(variance);
        int failures = 0;
        for (std::size_t more = 2 * pieces; to_double(more) < most && failures < most_failures; more *= 2) {
            const double score = with(more).score(variance);
            failures = score > best ? 0 : failures + 1;
            if (failures == 0)
                std::tie(best, pieces) = std::pair(score, more);
        }
        return with(2 * pieces);
    }

    void fit_shape() {
        constexpr int most_failures = 4; // a faint spike on a broad wave shows only at far more pieces
        // More than a piece a sample follows aliased harmonics, but may take at most 1/32 of any other signal.
        const double most = std::clamp(cycles_ / 32, 1.0, 4.0) / frequency_;
        std::vector<SplineBlock<1>> blocks(count_);
        for (std::size_t i = 0; i < count_; ++i) {
            const double weighted = weights_[i] * gains_[i];
            blocks[i] = {phases_[i], {{{weighted * gains_[i]}}}, {weighted * (series_[i] - level_[i])}};
        }
        // As a prior, a second difference may be ten times the series' root mean square.
        const double stiffness = 0.01 * mean_square(residual_) / mean_square(series_);
        const Spline<1> shape = generous_spline(blocks, shape_pieces_, most, stiffness, most_failures);
        const double mean = shape.mean()[0];
        const double step = 0.01 / to_double(shape.pieces());
        for (std::size_t i = 0; i < count_; ++i) {
            const double height = shape.at(phases_[i])[0];
            model_[i] = static_cast<float>(gains_[i] * (height - mean));
            slopes_[i] = static_cast<float>(gains_[i] * (shape.at(phases_[i] + step)[0] - height) / step);
            residual_[i] = series_[i] - model_[i];
        }
        level_ = running_mean(residual_, weights_, frequency_);
        std::ranges::transform(residual_, level_, residual_.begin(), std::minus{});
    }

    // Returns by how much the step lowers the chi-squared.
    double fit_wander() {
        constexpr double piece_cycles = 4; // at least
        constexpr int most_failures = 2;   // going on would take in a neighbouring line
        const double height = std::sqrt(mean_square(model_));
        const double slope = std::sqrt(mean_square(slopes_));
        std::vector<std::complex<float>> regressors(count_);
        std::vector<float> weighted(count_);
        for (std::size_t i = 0; i < count_; ++i) {
            regressors[i] = std::complex(model_[i] / height, -slopes_[i] / slope);
            weighted[i] = weights_[i] * residual_[i];
        }
        const double variance = mean_square(residual_);
        const double stiffness = 10 * variance / (height * height); // as a sinusoid's
        const Spline<2> change = generous_spline(demodulate(weighted, weights_, regressors), wander_pieces_,
                                                 cycles_ / piece_cycles, stiffness, most_failures);
        for (std::size_t i = 0; i < count_; ++i) {
            const auto [higher, earlier] = change.at((to_double(i) + 0.5) / to_double(count_));
            gains_[i] *= 1 + higher / height;
            phases_[i] = fraction_of(phases_[i] + earlier / slope);
        }
        return change.explained() / variance;
    }

    std::span<const float> series_;
    std::size_t count_;
    double frequency_;
    double cycles_;
    std::size_t shape_pieces_ = 8;
    std::size_t wander_pieces_ = 1;
    // These are [sample].
    std::vector<float> weights_;
    std::vector<double> phases_; // from 0 to 1
    std::vector<double> gains_;
    std::vector<float> level_; // what varies more slowly than the waveform
    std::vector<float> model_;
    std::vector<float> slopes_;   // of the model, by phase
    std::vector<float> residual_; // the series less the model and the level
};

} // namespace

Waveform fit_waveform(std::span<const float> series, double frequency) {
    return WaveformFitter(series, frequency).fit();
}

std::vector<float> weights_in_fold(std::span<const float> series, double frequency) {
    return FoldedScatter(series, weights_without_blanks(series), steady_phases(frequency, series.size()), frequency)
        .weights;
}

} // namespace ozma::dispersed
