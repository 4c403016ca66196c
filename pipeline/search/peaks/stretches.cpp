// Each moment is tested by a chi-square between the mean levels before and after it, first over short windows and then
// over ever longer ones. A window ends at the cuts that have been made.
#include "pipeline/search/peaks/stretches.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/search/peaks/band_parts.hpp"

#include <array>
#include <cmath>
#include <numbers>

namespace ozma::peaks {
namespace {

constexpr std::size_t all_parts = BandParts::most;
constexpr std::size_t shortest_window = 4;
constexpr double cutting_score = 90;    // noise has a mean of 32, and exceeds this once in a million
constexpr double most_of_one_part = 20; // so that a signal cannot reach that

class ShapeChanges {
public:
    ShapeChanges(std::span<const float> amplitudes, float error, float least_error)
        : least_variance_(least_error * least_error), sums_(1) {
        constexpr std::size_t enough = 256;
        const std::size_t spectra = amplitudes.size() / all_parts;
        sums_.reserve(spectra + 1);
        for (std::size_t spectrum = 0; spectrum < spectra; ++spectrum) {
            sums_.push_back(sums_.back());
            for (std::size_t part = 0; part < all_parts; ++part)
                sums_.back()[part] += 2 * std::log(std::max(amplitudes[spectrum * all_parts + part], 1e-6F));
        }
        for (std::size_t part = 0; part < all_parts; ++part) {
            std::vector<float> steps;
            for (std::size_t i = 1; i < spectra; i += spectra / enough | 1)
                steps.push_back(
                    static_cast<float>(std::abs(sums_[i + 1][part] - 2 * sums_[i][part] + sums_[i - 1][part])));
            const double measured = steps.empty() ? 0 : median(steps) / median_distance_sigmas / std::numbers::sqrt2;
            variances_[part] = std::pow(std::max<double>(error, measured), 2);
        }
    }

    /// The first significant change within a stretch, as windows of this length show it.
    [[nodiscard]] std::optional<std::size_t> first_in(IndexRange stretch, std::size_t window) const {
        const auto score_at = [&](std::size_t at, double most) {
            return score(at - std::min(window, at - stretch.first), at, std::min(at + window, stretch.end), most);
        };
        for (std::size_t at = stretch.first + 1; at < stretch.end; at += window / shortest_window)
            if (score_at(at, most_of_one_part) > cutting_score) { // the windows have begun to reach it
                std::pair best(0.0, at);
                for (std::size_t next = at; next < std::min(at + window, stretch.end); ++next)
                    best = std::max(best, {score_at(next, HUGE_VAL), next});
                return best.second;
            }
        return std::nullopt;
    }

private:
    using Parts = std::array<double, all_parts>;

    [[nodiscard]] double score(std::size_t first, std::size_t at, std::size_t end, double most) const {
        const double before = 1 / to_double(at - first);
        const double after = 1 / to_double(end - at);
        double sum = 0;
        for (std::size_t part = 0; part < all_parts; ++part) {
            const double step =
                (sums_[end][part] - sums_[at][part]) * after - (sums_[at][part] - sums_[first][part]) * before;
            sum += std::min(step * step / (variances_[part] * (before + after) + least_variance_), most);
        }
        return sum;
    }

    double least_variance_;
    Parts variances_{};
    std::vector<Parts> sums_; // [spectrum]: of the logarithms of the levels before it
};

} // namespace

std::vector<IndexRange> stretches_of_one_shape(std::span<const float> amplitudes, float error, float least_error) {
    const ShapeChanges changes(amplitudes, error, least_error);
    const std::size_t spectra = amplitudes.size() / all_parts;
    std::vector<IndexRange> stretches{{0, spectra}};
    for (std::size_t window = shortest_window; window < spectra; window *= 2) {
        std::vector<IndexRange> pieces;
        for (IndexRange rest : stretches) {
            while (const std::optional<std::size_t> cut = changes.first_in(rest, window)) {
                pieces.push_back({rest.first, *cut});
                rest.first = *cut;
            }
            pieces.push_back(rest);
        }
        stretches = std::move(pieces);
    }
    return stretches;
}

IndexRange plainest_stretch(std::span<const IndexRange> stretches,
                            const std::function<std::vector<float>(IndexRange)>& band_in) {
    constexpr std::size_t most_times_shorter = 4; // the parts that hold an edge keep no other spectra
    const IndexRange longest = std::ranges::max(stretches, {}, &IndexRange::size);
    std::pair best(HUGE_VAL, longest);
    for (const IndexRange spectra : stretches) {
        if (most_times_shorter * spectra.size() < longest.size())
            continue;
        const std::vector<float> band = band_in(spectra);
        double steps = 0;
        for (std::size_t part = 1; part < band.size(); ++part)
            steps += band[part] > 0 && band[part - 1] > 0 ? std::abs(std::log(band[part] / band[part - 1])) : 0;
        if (steps < best.first)
            best = {steps, spectra};
    }
    return best.second;
}

} // namespace ozma::peaks
