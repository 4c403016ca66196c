// Finds Gaussians: the rise and fall of a source as it drifts through the telescope's beam.
//
// Each bin's power over time is summed down to a profile of gauss_pot_length points. The beam's width is known, so at
// each possible centre only two numbers are fitted: the mean of the points away from the beam, and the beam's height
// above that mean. A fit is reported if it is high enough, the beam describes the profile well (a low chisqr), and a
// constant describes it badly (a high null_chisqr).
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/setiathome/finders.hpp"

#include <numeric>

namespace ozma::multibeam {
namespace {

constexpr double half_power_sigmas = 2.35482;
constexpr double best_score_range = 12; // how far under the thresholds' score a best Gaussian may be
constexpr std::size_t strip_bins = 64;  // bins whose profiles are made together

// Sums consecutive frames into the profiles of `bins` bins. sums: [point][bin].
OZMA_VECTORIZED void sum_profiles(const Powers& powers, std::size_t first_bin, std::size_t bins,
                                  std::span<float> sums) {
    const std::size_t run = powers.length.frames / powers.unit.gauss_pot_length;
    std::ranges::fill(sums, 0.0F);
    for (std::size_t frame = 0; frame < powers.length.frames; ++frame) {
        const float* __restrict const from = &powers.frame(frame)[first_bin];
        float* __restrict const to = &sums[frame / run * bins];
        for (std::size_t bin = 0; bin < bins; ++bin)
            to[bin] += from[bin];
    }
}

// weighted[c] = sum over i of shape[i] padded[c + i]
OZMA_VECTORIZED void slide(std::span<const float> shape, const float* __restrict padded, std::span<float> weighted) {
    std::ranges::fill(weighted, 0.0F);
    for (std::size_t i = 0; i < shape.size(); ++i)
        for (std::size_t center = 0; center < weighted.size(); ++center)
            weighted[center] += shape[i] * padded[center + i];
}

class Fitter {
public:
    explicit Fitter(const Powers& powers)
        : unit_(powers.unit), beam_(unit_), point_frames_(to_double(powers.length.frames / beam_.points)),
          padded_(beam_.points + 2 * beam_.half_width), p_(&padded_[beam_.half_width], beam_.points),
          sums_(beam_.points + 1), weighted_(beam_.points) {
        const std::size_t half = beam_.half_width;
        const auto shape = [&](std::size_t i, std::size_t center) {
            return beam_.shape(to_double(i) - to_double(center));
        };
        double core_sum = 0;
        for (std::size_t i = 0; i <= 2 * half; ++i)
            core_sum += shape(i, half);
        for (std::size_t i = 0; i <= 2 * half; ++i)
            core_.push_back(static_cast<float>(shape(i, half) / core_sum));
        for (std::size_t i = 0; i < 2 * beam_.points; ++i)
            roots_.push_back(static_cast<float>(std::sqrt(shape(i, beam_.points))));

        std::ranges::fill(p_, 1.0F);
        slide(core_, padded_.data(), weighted_);
        for (std::size_t center = 0; center < beam_.points; ++center) {
            const std::size_t first = center - std::min(center, 2 * half);
            const std::size_t end = std::min(center + 2 * half + 1, beam_.points);
            const std::size_t outside = beam_.points - (end - first);
            windows_.push_back({first, end, outside > 0 ? 1 / to_double(outside) : 0, weighted_[center]});
        }
    }

    // Searches one bin's profile, whose points lie `stride` apart in `column`.
    void search(std::span<const float> column, std::size_t stride, std::size_t bin, SignalSet& findings) {
        if (!load(column, stride))
            return;
        const double least_height = unit_.gauss_peak_power_thresh / 3;
        for (std::size_t center = beam_.margin; center + beam_.margin < beam_.points; ++center)
            if (const Fit fit = fit_at(center); fit.height >= fit.mean * least_height && fit.mean > 0)
                judge(fit, center, bin, findings);
    }

private:
    struct Fit {
        double mean; // away from the beam
        double height;
    };

    // The points near one centre, which its mean leaves out.
    struct Window {
        std::size_t first;
        std::size_t end;
        double outside_weight;
        double core_fraction; // how much of core_ lies within the profile
    };

    bool load(std::span<const float> column, std::size_t stride) {
        double total = 0;
        for (std::size_t i = 0; i < p_.size(); ++i)
            sums_[i + 1] = total += p_[i] = column[i * stride];
        if (!(highest(p_) > unit_.gauss_power_thresh * total / to_double(p_.size())))
            return false;
        slide(core_, padded_.data(), weighted_);
        return true;
    }

    // SETI@home's client drops a bin unless the fit at its highest stretch has some height.
    [[nodiscard]] bool passes_client_precheck() const {
        const std::size_t half = beam_.half_width;
        std::size_t last = 0;
        double most = 0;
        for (std::size_t i = 0; i < p_.size(); ++i) {
            const double sum = sums_[i + 1] - sums_[i + 1 - std::min(half, i + 1)];
            last = sum > most ? i : last;
            most = std::max(most, sum);
        }
        const Fit fit =
            fit_at(std::clamp(last - std::min(last, half / 2), beam_.margin, beam_.points - beam_.margin - 1));
        return fit.height >= fit.mean * unit_.gauss_peak_power_thresh / 6;
    }

    [[nodiscard]] Fit fit_at(std::size_t center) const {
        const Window& window = windows_[center];
        const double mean = (sums_[window.first] + (sums_.back() - sums_[window.end])) * window.outside_weight;
        return {mean, weighted_[center] - mean * window.core_fraction};
    }

    // The chi-squares of the beam and of a constant, before scaling.
    OZMA_VECTORIZED static std::pair<double, double> chi_squares(std::span<const float> p, const float* roots,
                                                                 Fit fit) {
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

    void judge(Fit fit, std::size_t center, std::size_t bin, SignalSet& findings) const {
        const double points = to_double(p_.size());
        const auto [chi_square, null_chi_square] = chi_squares(p_, &roots_[p_.size() - center], fit);
        const double chisqr = point_frames_ * chi_square / points;
        const double null_chisqr = point_frames_ * null_chi_square / points;
        if (!(chisqr <= unit_.gauss_chi_sq_thresh))
            return;
        const bool reported =
            fit.height >= fit.mean * unit_.gauss_peak_power_thresh && null_chisqr >= unit_.gauss_null_chi_sq_thresh;
        // Once a Gaussian has been reported, only reported ones compete to be the best.
        const double best = findings.best_score(Kind::gaussian);
        if (!reported && (!findings.reported.empty() || beam_.score_bound(chisqr, null_chisqr) <= best))
            return;
        const double score = beam_.score(chisqr, null_chisqr);
        if ((!reported && score <= best) || !passes_client_precheck())
            return;

        const double weight = points / sums_.back();
        const double top = highest(p_);
        Signal signal{.kind = Kind::gaussian,
                      .peak_power = fit.height * weight,
                      .mean_power = fit.mean * weight,
                      .sigma = beam_.sigma,
                      .chisqr = chisqr,
                      .null_chisqr = null_chisqr,
                      .max_power = top * weight,
                      .bin = bin,
                      .time_s = (to_double(center) + 0.5) * static_cast<float>(unit_.duration_s()) / points,
                      .score = score,
                      .log_chance = log_sum_chance((points - 1) / 2, null_chisqr * points / 2)};
        for (const float value : p_)
            signal.pot.push_back(static_cast<std::uint8_t>(std::lround(255 * value / top)));
        findings.offer(signal);
        if (reported)
            findings.reported.push_back(signal);
    }

    const Unit& unit_;
    Beam beam_;
    // Frames in each point of the profile.
    double point_frames_;
    std::vector<float> core_;     // the shape within its half width, adding up to 1
    std::vector<float> roots_;    // square roots of the shape, centred on the middle
    std::vector<Window> windows_; // [center]
    std::vector<float> padded_;   // the profile, with zeros on either side
    std::span<float> p_;          // the profile
    std::vector<double> sums_;    // prefix sums of the profile
    std::vector<float> weighted_; // [center]: the profile's mean, weighted by the core
};

} // namespace

Beam::Beam(const Unit& unit)
    : points(unit.gauss_pot_length),
      sigma(static_cast<float>(unit.beam_deg / half_power_sigmas / (unit.angle_range_deg / to_double(points)))),
      sharpness(0.693 / (sigma * sigma)),
      half_width(static_cast<std::size_t>(std::round(std::min(sigma, to_double(points))))),
      margin(static_cast<std::size_t>(std::round(std::min(unit.pot_t_offset * sigma, to_double(points))))) {
    score_offset = best_score_range - score(unit.gauss_chi_sq_thresh, unit.gauss_null_chi_sq_thresh);
}

// The floor changes no sum, and keeps floats out of the slow range of subnormals.
double Beam::shape(double distance) const {
    return std::max(std::exp(-sharpness * distance * distance), 1e-12);
}

double Beam::score(double chisqr, double null_chisqr) const {
    const auto log_chance = [&](double shape_of_noise, double chi_square) {
        return log_sum_chance(shape_of_noise, std::max(chi_square * to_double(points) / 2, shape_of_noise + 1));
    };
    return score_offset + log_chance(to_double(points - 2) / 2, chisqr) -
           log_chance(to_double(points - 1) / 2, null_chisqr);
}

// ln Q(a, x) falls by less than x / (x + a - 1) for each step in x.
double Beam::score_bound(double chisqr, double null_chisqr) const {
    const double half = to_double(points) / 2;
    const double null_x = std::max(null_chisqr * half, half + 0.5);
    return score_offset + std::max(null_x - std::max(chisqr * half, half), 0.0) * null_x / (null_x + half - 2);
}

SignalSet find_gaussians(const Powers& powers) {
    const std::size_t strip = std::min(strip_bins, powers.length.bins);
    std::vector<float> sums(powers.unit.gauss_pot_length * strip);
    Fitter fitter(powers);
    SignalSet findings;
    for (std::size_t bin = 0; bin < powers.length.bins && findings.reported.size() < powers.unit.max_signals; ++bin) {
        if (bin % strip == 0)
            sum_profiles(powers, bin, strip, sums);
        if (bin > 0)
            fitter.search(std::span(sums).subspan(bin % strip), strip, bin, findings);
    }
    return findings;
}

} // namespace ozma::multibeam
