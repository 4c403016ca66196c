#include "pipeline/stages/fold/subtraction.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"
#include "pipeline/stages/fold/profile.hpp"
#include "pipeline/stages/fold/single_pulses.hpp"
#include "pipeline/stages/fold/transients.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace ozma::dispersed {
namespace {

// A least-squares line through the values in one cell of phase. Steps would leave too much of a very bright pulse.
struct PhaseCell {
    double count = 0;
    double offsets = 0;
    double squared_offsets = 0;
    double values = 0;
    double products = 0;

    void add(double offset, double value) {
        count += 1;
        offsets += offset;
        squared_offsets += offset * offset;
        values += value;
        products += offset * value;
    }
    // The value at offset 0, and the slope.
    [[nodiscard]] std::pair<double, double> line() const {
        if (count == 0)
            return {};
        const double spread = squared_offsets - offsets * offsets / count;
        const double slope = spread > 1e-6 * count ? (products - offsets * values / count) / spread : 0;
        return {(values - slope * offsets) / count, slope};
    }
};

// Two bins a cell, or down to an eighth of one where there are turns enough for that to take little of the noise.
std::size_t cells_for(std::size_t bins, double period) {
    constexpr std::size_t most = 32768;
    return std::min(std::clamp(bins / 256, whole_up(period / 2), whole_up(8 * period)), most);
}

// Replaces the series with its mean turn, repeated.
void keep_what_repeats(std::span<float> series, double period) {
    std::vector<PhaseCell> cells(cells_for(series.size(), period));
    const auto for_each_bin = [&, frequency = 1 / period](auto visit) {
        for (std::size_t bin = 0; bin < series.size(); ++bin) {
            const double place = phase_at(bin, frequency) * to_double(cells.size());
            const auto cell = static_cast<std::uint32_t>(place);
            visit(series[bin], cell, place - cell);
        }
    };
    for_each_bin([&](float value, std::size_t cell, double offset) { cells[cell].add(offset, value); });
    std::vector<std::pair<double, double>> lines(cells.size());
    std::ranges::transform(cells, lines.begin(), &PhaseCell::line);
    for_each_bin([&](float& value, std::size_t cell, double offset) {
        value = static_cast<float>(lines[cell].first + offset * lines[cell].second);
    });
}

// A pulsar's pulses differ from turn to turn, which would count as noise. So each pulse of what is left is fitted with
// a few shapes, whose amplitudes are shrunk until they scatter no more than they do between the pulses.
class PulseVariations {
public:
    PulseVariations(std::span<float> rest, const PulseTrain& train)
        : rest_(rest), period_(train.period), deviation_(train.width / 2.5),
          length_(static_cast<std::size_t>(std::min(3.5 * train.width + 2, train.period / 2))) {
        const double first = std::fmod(train.start + (train.width - to_double(length_)) / 2 + period_, period_);
        for (double start = first + 0.5; start + to_double(length_) <= to_double(rest.size()); start += period_) {
            const auto bin = static_cast<std::size_t>(start);
            const std::size_t gap = static_cast<std::size_t>(period_) - length_;
            const std::span<const float> before = rest.first(bin).last(std::min(gap, bin));
            const std::span<const float> after =
                rest.subspan(bin + length_, std::min(gap, rest.size() - bin - length_));
            const float sum = std::reduce(before.begin(), before.end()) + std::reduce(after.begin(), after.end());
            windows_.push_back({bin, sum / static_cast<float>(std::max<std::size_t>(before.size() + after.size(), 1))});
        }
    }

    // Changes of brightness have the mean pulse's own shape. Returns whether there are any.
    bool even_out_brightness(std::span<const float> mean) {
        std::vector<float> sorted(mean.begin(), mean.begin() + static_cast<std::ptrdiff_t>(whole_up(period_)));
        const float floor = value_at_rank(sorted, sorted.size() / 3);
        return shrink([&](std::size_t first, std::size_t i) { return mean[first + i] - floor; });
    }

    // Hermite functions follow shifts and changes of shape. The higher ones are tried only if the pulses vary at all.
    void even_out_shapes(bool varies) {
        constexpr int orders = 8;
        std::vector<float> before(length_);
        std::vector<float> shape(length_);
        const auto offset = [&](std::size_t i) { return (to_double(i) - to_double(length_ - 1) / 2) / deviation_; };
        for (std::size_t i = 0; i < length_; ++i)
            shape[i] = static_cast<float>(std::exp(-offset(i) * offset(i) / 2));
        for (int order = 0; order < orders && (varies || order < 2); ++order) {
            varies = shrink([&](std::size_t, std::size_t i) { return shape[i]; }) || varies;
            for (std::size_t i = 0; i < length_; ++i)
                before[i] = std::exchange(
                    shape[i], static_cast<float>(2 * (offset(i) * shape[i] - order * to_double(before[i]))));
        }
    }

private:
    struct Window {
        std::size_t first = 0;
        float level = 0; // of the gaps on both sides
    };

    // `shape` takes a window's first bin, and a place in the window. Returns whether it shrank the amplitudes.
    template <typename Shape>
    bool shrink(Shape shape) {
        const std::array<std::size_t, 3> lags{0, whole_up(period_ / 3), whole_up(period_ / 2)};
        std::array<double, 3> squares{};
        std::vector<double> excesses; // [turn]: the sum over the shape's norm
        std::vector<double> norms;
        for (const Window& window : windows_) {
            const bool looks_back = window.first + lags.back() + length_ > rest_.size();
            std::array<double, 3> sums{};
            double energy = 1e-30;
            for (std::size_t i = 0, bin = window.first; i < length_; ++i, ++bin) {
                const double weight = shape(window.first, i);
                energy += weight * weight;
                for (std::size_t j = 0; j < lags.size(); ++j)
                    sums[j] +=
                        weight * (rest_[looks_back ? bin - std::min(bin, lags[j]) : bin + lags[j]] - window.level);
            }
            norms.push_back(std::sqrt(energy));
            excesses.push_back(sums[0] / norms.back());
            for (std::size_t j = 0; j < lags.size(); ++j)
                squares[j] += sums[j] * sums[j] / energy;
        }
        // A turn that stands out is cut down by itself, since the others may be steady and hold another source.
        const double turns = to_double(windows_.size());
        const double noise = std::sqrt(std::min(squares[1], squares[2]) / turns);
        const auto stands_out = [&](double excess) { return std::abs(excess) > 4 * noise; };
        double variance = 0;
        for (const double excess : excesses)
            variance += std::pow(stands_out(excess) ? noise : excess, 2) / turns;
        const double kept = variance > noise * noise * (1.5 + 6 / std::sqrt(turns)) ? noise / std::sqrt(variance) : 1;
        bool any = false;
        for (std::size_t turn = 0; turn < windows_.size(); ++turn) {
            const double excess = excesses[turn];
            const double cut = excess - (stands_out(excess) ? std::copysign(noise, excess) : kept * excess);
            any = any || cut != 0;
            for (std::size_t i = 0, first = windows_[turn].first; i < length_ && cut != 0; ++i)
                rest_[first + i] -= static_cast<float>(cut / norms[turn]) * shape(first, i);
        }
        return any;
    }

    std::span<float> rest_;
    double period_;
    double deviation_;
    std::size_t length_; // of a window
    std::vector<Window> windows_;
};

// Unequal pulses make the mean pulse rough, since each turn falls on other phases. Once they are evened out, what still
// repeats is that roughness, and a second round is free of it. Stray bursts have no part in this, and are put back.
void subtract_bright_source(std::span<float> series, double period) {
    const auto repeating = [&](std::span<const float> values) {
        std::vector<float> mean(values.begin(), values.end());
        detrend(mean, mean.size(), baseline_bins(2 * period));
        keep_what_repeats(mean, period);
        return mean;
    };
    std::vector<float> own(series.begin(), series.end());
    const std::vector<IndexRange> strays = cut_stray_bursts(own, period);
    std::vector<float> mean = repeating(own);
    const PulseTrain train =
        Profile(std::span(mean).first(std::min(mean.size(), whole_up(16 * period))), period).best_train();
    std::vector<float> rest(series.size());
    for (bool is_last = false;; is_last = true) {
        std::ranges::transform(own, mean, rest.begin(), std::minus{});
        PulseVariations variations(rest, train);
        if (const bool varies = variations.even_out_brightness(mean); is_last || !varies) {
            variations.even_out_shapes(varies);
            break;
        }
        std::ranges::transform(mean, repeating(rest), mean.begin(), std::plus{});
    }
    for (const IndexRange& stray : strays)
        for (std::size_t bin = stray.first; bin < stray.end; ++bin)
            rest[bin] = series[bin] - mean[bin];
    std::ranges::copy(rest, series.begin());
}

} // namespace

// The last step goes by a copy without transients, since the mean turn would put a share of each into every turn.
double subtract_source(std::span<float> series, double period, bool has_bright_pulses) {
    if (has_bright_pulses)
        subtract_bright_source(series, period);
    std::vector<float> mean(series.begin(), series.end());
    remove_transients(mean, baseline_bins(period));
    keep_what_repeats(mean, period);
    std::ranges::transform(series, mean, series.begin(), std::minus{});
    return std::max(1 - 2 * to_double(cells_for(series.size(), period)) / to_double(series.size()), 0.5);
}

} // namespace ozma::dispersed
