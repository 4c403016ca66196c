#include "pipeline/stages/noise/blanks.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

namespace ozma {
namespace {

constexpr float blank = std::numeric_limits<float>::quiet_NaN();

// Adds the offset, turns blanks into NaN, and updates each bin's range. Returns whether there was a blank.
OZMA_VECTORIZED bool add_offset(std::span<float> spectrum, float offset, bool zero_is_blank, float* __restrict lowest,
                                float* __restrict highest) {
    constexpr float largest = 1e30F; // sums of these are still finite
    const float marker = zero_is_blank ? 0 : blank;
    float* __restrict const values = spectrum.data();
    unsigned any_blank = 0;
    for (std::size_t k = 0; k < spectrum.size(); ++k) {
        const unsigned is_blank =
            static_cast<unsigned>(values[k] * 0 != 0) | static_cast<unsigned>(values[k] == marker);
        const float sum = values[k] + offset;
        const float above = sum > 0 ? sum : 0;
        const float value = is_blank != 0 ? blank : (above < largest ? above : largest);
        values[k] = value;
        lowest[k] = value < lowest[k] ? value : lowest[k];
        highest[k] = value > highest[k] ? value : highest[k];
        any_blank |= is_blank;
    }
    return any_blank != 0;
}

// Turns long runs of one value into blanks, unless they are bright integers, which a signal may have saturated.
// Returns whether there was one.
bool blank_runs(std::span<float> spectrum, float least_steady_signal) {
    constexpr std::size_t shortest = shortest_blank_run;
    bool any = false;
    for (std::size_t k = 0; k < spectrum.size(); k += shortest) {
        const float value = spectrum[k];
        std::size_t first = k;
        std::size_t end = k + 1;
        while (first > 0 && spectrum[first - 1] == value)
            --first;
        while (end < spectrum.size() && spectrum[end] == value)
            ++end;
        const bool may_be_saturated = value >= least_steady_signal && value < 65536 && value == std::floor(value);
        if (end - first >= shortest && !may_be_saturated) {
            std::ranges::fill(spectrum.first(end).subspan(first), blank);
            any = true;
        }
        k = (end - 1) / shortest * shortest;
    }
    return any;
}

struct BinLevel {
    double bin = 0;
    double level = 0;
};

// The mean position and power of some bins, leaving out outliers. A median would be biased.
BinLevel mean_of(std::span<const float> spectrum, std::span<const std::size_t> bins, float outlier_ratio) {
    std::array<float, blank_side_values> values{};
    std::ranges::transform(bins, values.begin(), [&](std::size_t bin) { return spectrum[bin]; });
    const float most = outlier_ratio * median(std::span(values).first(bins.size()));
    BinLevel sum;
    double count = 0;
    for (const std::size_t bin : bins)
        if (spectrum[bin] <= most || most == 0) {
            sum = {sum.bin + to_double(bin), sum.level + spectrum[bin]};
            ++count;
        }
    return {sum.bin / count, sum.level / count};
}

// Each run of blanks becomes a straight line between the nearest values on its two sides.
void interpolate(std::span<float> spectrum, float outlier_ratio, std::vector<std::uint32_t>& blanks) {
    std::vector<std::size_t> live;
    for (std::size_t k = 0; k < spectrum.size(); ++k)
        if (std::isnan(spectrum[k]))
            ++blanks[k];
        else
            live.push_back(k);
    if (live.empty())
        std::ranges::fill(spectrum, 0);
    for (std::size_t next = 0; next <= live.size() && !live.empty(); ++next) {
        const std::size_t first = next > 0 ? live[next - 1] + 1 : 0;
        const std::size_t end = next < live.size() ? live[next] : spectrum.size();
        if (first == end)
            continue;
        const auto before = std::span(live).first(next).last(std::min(next, blank_side_values));
        const auto after = std::span(live).subspan(next, std::min(live.size() - next, blank_side_values));
        const BinLevel left = mean_of(spectrum, before.empty() ? after : before, outlier_ratio);
        const BinLevel right = after.empty() ? left : mean_of(spectrum, after, outlier_ratio);
        const double slope = right.bin > left.bin ? (right.level - left.level) / (right.bin - left.bin) : 0;
        for (std::size_t k = first; k < end; ++k)
            spectrum[k] = static_cast<float>(left.level + slope * (to_double(k) - left.bin));
    }
}

} // namespace

float outlier_ratio(const StoredNoise& noise) {
    return static_cast<float>(
        std::pow(gamma_quantile(noise.gamma_shape, 1 - 1e-4) / gamma_quantile(noise.gamma_shape, 0.5), 2));
}

std::vector<std::uint32_t> fill_blanks(std::span<std::byte> buffer, std::size_t bins,
                                       std::span<const std::uint32_t> frames, const StoredNoise& noise,
                                       std::vector<bool>& is_blank) {
    const auto spectrum = [&](std::uint32_t frame) {
        return std::span(reinterpret_cast<float*>(buffer.data()) + frame * bins, bins);
    };
    std::vector<float> lowest(bins, std::numeric_limits<float>::infinity());
    std::vector<float> highest(bins, -1);
    const auto least_steady_signal = static_cast<float>(noise.least_steady_signal);
    bool any_blank = false;
    for (const std::uint32_t frame : frames) {
        any_blank |= add_offset(spectrum(frame), static_cast<float>(noise.offset), noise.zero_is_missing, lowest.data(),
                                highest.data());
        any_blank |= blank_runs(spectrum(frame), least_steady_signal);
    }

    // A strong line may sit at the largest integer throughout, so a bin that never changes is dead only below that.
    std::vector<std::size_t> dead;
    for (std::size_t k = 0; k < bins; ++k)
        if ((frames.size() >= spectra_to_show_change && lowest[k] == highest[k] && highest[k] < least_steady_signal) ||
            (lowest[k] + highest[k]) / 2 < static_cast<float>(noise.faintest_level))
            dead.push_back(k);
    if (!any_blank && dead.empty())
        return {};

    const float ratio = outlier_ratio(noise);
    std::vector<std::uint32_t> blanks(bins);
    is_blank.resize(buffer.size() / sizeof(float));
    for (const std::uint32_t frame : frames) {
        for (const std::size_t k : dead)
            spectrum(frame)[k] = blank;
        for (std::size_t k = 0; k < bins; ++k)
            if (std::isnan(spectrum(frame)[k]))
                is_blank[frame * bins + k] = true;
        interpolate(spectrum(frame), ratio, blanks);
    }
    return blanks;
}

} // namespace ozma
