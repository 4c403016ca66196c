#include "pipeline/search/peaks/band_parts.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/stages/noise/blocks.hpp"
#include "pipeline/stages/spectra/amplitudes.hpp"

#include <utility>

namespace ozma::peaks {
namespace {

constexpr float uneven_errors = 5;
constexpr float least_uneven_amplitude = 0.04F; // a change of 8% in power moves a threshold by half a sigma

// The mean root of a sum of so many spectra, each of level 1.
float expected_root(const PeakRules& rules, std::size_t spectra) {
    const double shape = rules.gamma_shape * to_double(spectra);
    return static_cast<float>(std::sqrt(to_double(spectra)) * (1 - 1 / (8 * shape + 0.8)));
}

// The least and the greatest amplitude of `own` over `usual`, in errors from 1.
std::pair<float, float> departures(const BandParts& parts, std::span<const float> own, std::span<const float> usual,
                                   float scale, float error) {
    std::array<float, BandParts::most> ratios{};
    for (std::size_t part = 0; part < own.size(); ++part)
        ratios.at(part) = usual[part] > 0 ? scale * own[part] / usual[part] : 1;
    const auto [low, high] = parts.range_of_medians(std::span(ratios).first(own.size()));
    error = std::max(error * parts.median_gain(), least_uneven_amplitude / uneven_errors);
    return {std::log(low) / error, std::log(high) / error};
}

OZMA_VECTORIZED std::uint32_t count_contrasts_over(std::span<const float> first, const float* __restrict second,
                                                   float contrast) {
    std::uint32_t count = 0;
    for (std::size_t k = 0; k < first.size(); ++k)
        count += std::abs(first[k] - second[k]) > contrast * (first[k] + second[k]) ? 1U : 0U;
    return count;
}

// Each bin is compared with itself in the next row, or with a bin nearby if there is only one row.
bool scatters_too_much(const PeakRules& rules, const PowerRequest& request, std::span<const float> rows,
                       std::size_t stream) {
    constexpr std::size_t enough_pairs = 16384;
    constexpr std::size_t lag = 5;
    constexpr double least_excess = 0.025; // of the pairs; the variance is then 12% too high
    const std::size_t row_size = rows.size() / request.rows();
    const std::size_t full_rows = request.frames.size() / request.row_frames;
    if (request.row_frames == 1 || (full_rows < 2 && rules.bins <= lag))
        return false;
    const auto usual_contrast = static_cast<float>(
        median_distance_sigmas / std::sqrt(2 * rules.gamma_shape * to_double(request.row_frames) - 0.25));
    const std::size_t width = full_rows < 2 ? rules.bins - lag : rules.bins;
    const std::size_t step = 2 * std::max<std::size_t>(full_rows * width / (2 * enough_pairs), 1);
    double pairs = 0;
    double over = 0;
    for (std::size_t row = 0; row == 0 || row + 1 < full_rows;
         row += std::min(step, std::max<std::size_t>(full_rows / 4, 2))) {
        const std::span<const float> own = rows.subspan(row * row_size + stream * rules.bins, width);
        over += count_contrasts_over(own, own.data() + (full_rows < 2 ? lag : row_size), usual_contrast);
        pairs += to_double(width);
    }
    return over / pairs - 0.5 > std::max(least_excess, 2 * std::sqrt(rules.bins_per_value / pairs));
}

// The pairs that Batcher's odd-even merge sort compares, in order.
constexpr auto sorting_network = [] {
    std::array<std::pair<std::uint8_t, std::uint8_t>, 191> pairs{};
    std::size_t count = 0;
    for (std::size_t run = 1; run < BandParts::most; run *= 2)
        for (std::size_t gap = run; gap > 0; gap /= 2)
            for (std::size_t low = gap % run; low + gap < BandParts::most; ++low)
                if ((low - gap % run) / gap % 2 == 0 && low / (2 * run) == (low + gap) / (2 * run))
                    pairs.at(count++) = {low, low + gap};
    return pairs;
}();

// As BandParts::middle_means() for up to eight spectra, one in each lane of a vector.
OZMA_VECTORIZED void eight_middle_means(std::span<const float> amplitudes, std::span<float> means) {
    const std::size_t parts = amplitudes.size() / means.size();
    const EightFloats dead = EightFloats{} + std::numeric_limits<float>::infinity();
    std::array<EightFloats, BandParts::most> sorted{};
    for (std::size_t lane = 0; lane < means.size(); ++lane)
        for (std::size_t part = 0; part < parts; ++part)
            sorted[part][lane] = amplitudes[lane * parts + part];
    decltype(dead > 0) live{};
    for (EightFloats& values : sorted) {
        live -= values > 0; // true is -1
        values = values > 0 ? values : dead;
    }
#pragma GCC unroll 191
    for (const auto& [low, high] : sorting_network) {
        const EightFloats lower = sorted[low] < sorted[high] ? sorted[low] : sorted[high];
        sorted[high] = sorted[low] > sorted[high] ? sorted[low] : sorted[high];
        sorted[low] = lower;
    }
    const auto outer = (live + 1) / 4;
    EightFloats sum{};
    for (int rank = 0; rank < static_cast<int>(parts); ++rank)
        sum += ((outer <= rank) & (live - outer > rank)) ? sorted[static_cast<std::size_t>(rank)] : EightFloats{};
    for (std::size_t lane = 0; lane < means.size(); ++lane)
        means[lane] = sum[lane] / static_cast<float>(std::max(live[lane] - 2 * outer[lane], 1));
}

} // namespace

void BandParts::scale(std::span<const float> spectrum, std::span<const IndexRange> bins, std::span<const float> factors,
                      std::span<float> scaled) const {
    for (const IndexRange range : bins)
        for (std::size_t first = range.first, end = 0; first < range.end; first = end) {
            end = std::min(bins_of(part_of(first)).end, range.end);
            std::ranges::transform(spectrum.subspan(first, end - first), &scaled[first],
                                   [factor = factors[part_of(first)]](float power) { return factor * power; });
        }
}

void BandParts::add_amplitudes(std::span<const float> spectra, std::vector<float>& amplitudes) const {
    for (std::size_t first = 0; first < spectra.size(); first += bins_)
        add_part_amplitudes(spectra.subspan(first, bins_), count_, amplitudes);
}

std::vector<float> BandParts::middle_means(std::span<const float> amplitudes) const {
    std::vector<float> means(amplitudes.size() / count_);
    for (std::size_t first = 0; first < means.size(); first += 8) {
        const std::size_t spectra = std::min<std::size_t>(8, means.size() - first);
        eight_middle_means(amplitudes.subspan(first * count_, spectra * count_),
                           std::span(means).subspan(first, spectra));
    }
    return means;
}

float BandParts::amplitude_error(const PeakRules& rules, std::size_t spectra) const {
    const double values = std::max(to_double(bins_) / to_double(count_) / rules.bins_per_value, 1.0);
    return static_cast<float>(0.52 / std::sqrt(rules.gamma_shape * to_double(spectra) * values));
}

std::pair<float, float> BandParts::range_of_medians(std::span<const float> values) const {
    const std::size_t size = are_told_apart() ? 2 * reach + 1 : count_;
    std::pair<float, float> range(std::numeric_limits<float>::infinity(), 0);
    for (std::size_t first = 0; first + size < count_ + reach; first += reach) {
        std::array<float, most> own{};
        std::ranges::copy(values.subspan(std::min(first, count_ - size), size), own.begin());
        const std::span<float> stretch = std::span(own).first(size);
        const float middle = are_told_apart() ? short_median(stretch) : median(stretch);
        range = {std::min(range.first, middle), std::max(range.second, middle)};
    }
    return range;
}

bool BandParts::may_have_median_beyond(std::span<const float> values, float ratio) const {
    const float least = 1 / ratio;
    std::uint32_t above = 0;
    std::uint32_t below = 0;
    for (const float value : values) {
        above += value > ratio ? 1U : 0U;
        below += value < least ? 1U : 0U;
    }
    return !are_told_apart() || std::max(above, below) > reach;
}

float BandParts::median_gain() const {
    return std::min(1.0F, 1.25F / std::sqrt(static_cast<float>(are_told_apart() ? 2 * reach + 1 : count_)));
}

void BandParts::restore_edges(std::span<float> medians, std::span<const float> own) {
    for (std::size_t part = 1; part < medians.size(); ++part)
        medians[part] = std::max(medians[part], std::min(own[part], medians[part - 1]));
    for (std::size_t part = medians.size() - 1; part-- > 0;)
        medians[part] = std::max(medians[part], std::min(own[part], medians[part + 1]));
}

void BandParts::err_high(std::span<float> values) {
    float before = values.front();
    for (std::size_t part = 0; part < values.size(); ++part)
        values[part] = std::max(
            {std::exchange(before, values[part]), values[part], values[std::min(part + 1, values.size() - 1)]});
}

bool rows_look_uneven(const PeakRules& rules, const PowerRequest& request, std::span<const float> rows) {
    const BandParts parts(rules.bins);
    const std::size_t row_size = rows.size() / request.rows();
    const auto frames_in = [&](std::size_t row) {
        return std::min(request.row_frames, request.frames.size() - row * request.row_frames);
    };
    std::vector<float> amplitudes; // [row][part]
    for (std::size_t stream = 0; stream < row_size / rules.bins; ++stream) {
        if (scatters_too_much(rules, request, rows, stream))
            return true;
        if (request.rows() == 1)
            continue;
        amplitudes.clear();
        std::vector<float> usual(parts.count()); // of one spectrum's level
        for (std::size_t row = 0; row < request.rows(); ++row) {
            parts.add_amplitudes(rows.subspan(row * row_size + stream * rules.bins, rules.bins), amplitudes);
            const float share = static_cast<float>(frames_in(row)) / static_cast<float>(request.frames.size()) /
                                expected_root(rules, frames_in(row));
            for (std::size_t part = 0; part < usual.size(); ++part)
                usual[part] += share * amplitudes[row * usual.size() + part];
        }
        for (std::size_t row = 0; row < request.rows(); ++row)
            if (const auto [low, high] =
                    departures(parts, std::span(amplitudes).subspan(row * usual.size(), usual.size()), usual,
                               1 / expected_root(rules, frames_in(row)), parts.amplitude_error(rules, frames_in(row)));
                std::max(-low, high) > uneven_errors)
                return true;
    }
    return false;
}

bool looks_loud(const PeakRules& rules, std::span<const float> own, std::span<const float> usual, std::size_t spectra) {
    constexpr float loud_errors = 3.5F; // few spectra are asked about
    const BandParts parts(rules.bins);
    for (std::size_t first = 0; first < own.size(); first += parts.count()) {
        if (departures(parts, own.subspan(first, parts.count()), usual.subspan(first),
                       expected_root(rules, spectra) / expected_root(rules, 1), parts.amplitude_error(rules))
                .second > loud_errors)
            return true;
    }
    return false;
}

} // namespace ozma::peaks
