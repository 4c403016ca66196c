// A source that crosses the beam: a Gaussian of known width in one bin's power over time.
#include "pipeline/number.hpp"
#include "pipeline/search/multibeam/finders.hpp"
#include "pipeline/search/statistics.hpp"
#include "pipeline/vectorized.hpp"

#include <numeric>

namespace ozma::multibeam {
namespace {

constexpr double half_power_sigmas = 2.35482;
constexpr double best_score_range = 12; // how far under the thresholds' score a best Gaussian may be
constexpr std::size_t strip_bins = 64;  // gathered at once

// [point][bin]
OZMA_VECTORIZED void sum_runs(const Powers& powers, std::size_t first_bin, std::size_t bins, std::span<float> sums) {
    const std::size_t run = powers.length.frames / powers.unit.gauss_pot_length;
    std::ranges::fill(sums, 0.0F);
    for (std::size_t frame = 0; frame < powers.length.frames; ++frame) {
        const float* __restrict const from = &powers.frame(frame)[first_bin];
        float* __restrict const to = &sums[frame / run * bins];
        for (std::size_t bin = 0; bin < bins; ++bin)
            to[bin] += from[bin];
    }
}

class Fitter {
public:
    explicit Fitter(const Powers& powers)
        : unit_(powers.unit), beam_(unit_), run_(real(powers.length.frames / beam_.points)), p_(beam_.points),
          sums_(beam_.points + 1), roots_(2 * beam_.points) {
        for (std::size_t i = 1; i < roots_.size(); ++i)
            roots_[i] = static_cast<float>(std::sqrt(beam_.shape[distance(i, beam_.points)]));
    }

    // The column's points are `stride` apart.
    void search(std::span<const float> column, std::size_t stride, std::size_t bin, Findings& findings) {
        if (!load(column, stride) || !passes_screen())
            return;
        for (std::size_t center = beam_.margin; center + beam_.margin < beam_.points; ++center) {
            const Fit fit = fit_at(center);
            if (fit.mean > 0 && fit.height >= fit.mean * unit_.gauss_peak_power_thresh / 3)
                judge(fit, center, bin, findings);
        }
    }

private:
    struct Fit {
        double mean; // away from the beam
        double height;
    };

    static std::size_t distance(std::size_t a, std::size_t b) { return std::max(a, b) - std::min(a, b); }

    bool load(std::span<const float> column, std::size_t stride) {
        double total = 0;
        float top = 0;
        for (std::size_t i = 0; i < p_.size(); ++i) {
            p_[i] = column[i * stride];
            total += p_[i];
            top = std::max(top, p_[i]);
        }
        if (!(top > unit_.gauss_power_thresh * total / real(p_.size())))
            return false;
        const double weight = real(p_.size()) / total;
        for (std::size_t i = 0; i < p_.size(); ++i) {
            p_[i] = static_cast<float>(p_[i] * weight);
            sums_[i + 1] = sums_[i] + p_[i];
        }
        return true;
    }

    [[nodiscard]] bool passes_screen() const {
        const std::size_t half = beam_.half_width;
        std::size_t last = 0;
        double most = 0;
        for (std::size_t i = 0; i < p_.size(); ++i)
            if (const double sum = sums_[i + 1] - sums_[i + 1 - std::min(half, i + 1)]; sum > most) {
                most = sum;
                last = i;
            }
        if (2 * beam_.margin >= beam_.points)
            return false;
        const Fit fit =
            fit_at(std::clamp(last - std::min(last, half / 2), beam_.margin, beam_.points - beam_.margin - 1));
        return fit.height >= fit.mean * unit_.gauss_peak_power_thresh / 6;
    }

    [[nodiscard]] Fit fit_at(std::size_t center) const {
        const auto around = [&](std::size_t reach) {
            return std::pair(center - std::min(center, reach), std::min(center + reach + 1, p_.size()));
        };
        const auto [first, end] = around(2 * beam_.half_width);
        const std::size_t outside = p_.size() - (end - first);
        const double mean = outside > 0 ? (sums_[first] + (sums_.back() - sums_[end])) / real(outside) : 0;
        double sum = 0;
        for (auto [i, core_end] = around(beam_.half_width); i < core_end; ++i)
            sum += (p_[i] - mean) * beam_.shape[distance(i, center)];
        return {mean, sum / beam_.core_sum};
    }

    // Of the beam, and of a constant.
    OZMA_VECTORIZED static std::pair<double, double> misfits(std::span<const float> p, const float* roots, Fit fit) {
        constexpr std::size_t lanes = 8;
        const auto weight = static_cast<float>(1 / fit.mean);
        const auto root_height = static_cast<float>(std::sqrt(fit.height / fit.mean));
        std::array<float, lanes> beam{};
        std::array<float, lanes> constant{};
        for (std::size_t first = 0; first < p.size(); first += lanes)
            for (std::size_t i = 0; i < lanes; ++i) {
                const float root = root_height * roots[first + i];
                const float excess = p[first + i] * weight - 1;
                const float inverse_variance = 1 / (1 + 2 * root);
                beam[i] += (excess - root * root) * (excess - root * root) * inverse_variance;
                constant[i] += excess * excess * inverse_variance;
            }
        return {std::reduce(beam.begin(), beam.end(), 0.0), std::reduce(constant.begin(), constant.end(), 0.0)};
    }

    void judge(Fit fit, std::size_t center, std::size_t bin, Findings& findings) const {
        const double points = real(p_.size());
        const auto [misfit, null_misfit] = misfits(p_, &roots_[p_.size() - center], fit);
        const double chisqr = run_ * misfit / points;
        const double null_chisqr = run_ * null_misfit / points;
        if (!(chisqr <= unit_.gauss_chi_sq_thresh))
            return;
        const bool reported =
            fit.height >= fit.mean * unit_.gauss_peak_power_thresh && null_chisqr >= unit_.gauss_null_chi_sq_thresh;
        const double score = beam_.score(chisqr, null_chisqr);
        // Once one is reported, only such compete for the best.
        if (!reported && (!findings.reported.empty() || score <= findings.best_score(Kind::gaussian)))
            return;

        Signal signal{.kind = Kind::gaussian,
                      .peak_power = fit.height,
                      .mean_power = fit.mean,
                      .sigma = beam_.sigma,
                      .chisqr = chisqr,
                      .null_chisqr = null_chisqr,
                      .max_power = highest(p_),
                      .bin = bin,
                      .time_s = (real(center) + 0.5) * static_cast<float>(unit_.duration_s()) / points,
                      .score = score,
                      .log_chance = log_sum_chance((points - 1) / 2, null_chisqr * points / 2)};
        for (const float value : p_)
            signal.pot.push_back(static_cast<std::uint8_t>(std::lround(255 * value / signal.max_power)));
        findings.offer(signal);
        if (reported)
            findings.reported.push_back(signal);
    }

    const Unit& unit_;
    Beam beam_;
    double run_;
    std::vector<float> p_;     // over its mean
    std::vector<double> sums_; // of the points before each
    std::vector<float> roots_; // of the shape, centred on the middle
};

} // namespace

Beam::Beam(const Unit& unit)
    : points(unit.gauss_pot_length),
      sigma(static_cast<float>(unit.beam_deg / half_power_sigmas / (unit.angle_range_deg / real(points)))),
      sharpness(0.693 / (sigma * sigma)),
      half_width(static_cast<std::size_t>(std::round(std::min(sigma, real(points))))),
      margin(static_cast<std::size_t>(std::round(std::min(unit.pot_t_offset * sigma, real(points))))) {
    for (std::size_t distance = 0; distance <= points; ++distance) {
        // The floor changes no sum, and keeps floats out of the slow range of subnormals.
        shape.push_back(std::max(std::exp(-sharpness * real(distance * distance)), 1e-20));
        core_sum += distance > half_width ? 0 : shape.back() * (distance > 0 ? 2 : 1);
    }
    score_offset = best_score_range - score(unit.gauss_chi_sq_thresh, unit.gauss_null_chi_sq_thresh);
}

double Beam::score(double chisqr, double null_chisqr) const {
    const auto log_chance = [&](double shape_of_noise, double misfit) {
        return log_sum_chance(shape_of_noise, std::max(misfit * real(points) / 2, shape_of_noise + 1));
    };
    return score_offset + log_chance(real(points - 2) / 2, chisqr) - log_chance(real(points - 1) / 2, null_chisqr);
}

Findings find_gaussians(const Powers& powers) {
    const std::size_t strip = std::min(strip_bins, powers.length.bins);
    std::vector<float> sums(powers.unit.gauss_pot_length * strip);
    Fitter fitter(powers);
    Findings findings;
    for (std::size_t bin = 0; bin < powers.length.bins && findings.reported.size() < powers.unit.max_signals; ++bin) {
        if (bin % strip == 0)
            sum_runs(powers, bin, strip, sums);
        if (bin > 0)
            fitter.search(std::span(sums).subspan(bin % strip), strip, bin, findings);
    }
    return findings;
}

} // namespace ozma::multibeam
