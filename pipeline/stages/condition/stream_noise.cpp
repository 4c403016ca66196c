#include "pipeline/stages/condition/stream_noise.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/noise/baseline.hpp"
#include "pipeline/stream/window.hpp"

#include <numeric>

namespace ozma::dispersed {
namespace {

constexpr float faintest_fraction = 0.02F; // of the median level; fainter bins are outside the receiver's band

// The running median of nine, which is that of the three triples' highest low, middle middle and lowest high.
OZMA_VECTORIZED void smooth_bandpass(std::span<const float> power, float* __restrict smooth) {
    constexpr std::size_t reach = 4;
    const auto low = [](float a, float b) { return b < a ? b : a; };
    const auto high = [](float a, float b) { return a < b ? b : a; };
    const auto middle = [&](float a, float b, float c) { return high(low(a, b), low(high(a, b), c)); };
    const std::size_t count = power.size() - 2 * reach;
    for (std::size_t k = 0; k < count; ++k) {
        const float* const p = &power[k];
        const auto low_at = [&](std::size_t i) { return low(low(p[i], p[i + 1]), p[i + 2]); };
        const auto high_at = [&](std::size_t i) { return high(high(p[i], p[i + 1]), p[i + 2]); };
        smooth[k + reach] = middle(high(high(low_at(0), low_at(3)), low_at(6)),
                                   middle(middle(p[0], p[1], p[2]), middle(p[3], p[4], p[5]), middle(p[6], p[7], p[8])),
                                   low(low(high_at(0), high_at(3)), high_at(6)));
    }
    std::fill_n(smooth, reach, smooth[reach]);
    std::fill_n(smooth + reach + count, reach, smooth[reach + count - 1]);
}

// Fits the bandpass with a running median, and finds the lines above it. `power` is the mean of `segments` spectra.
StreamNoise noise_under(std::span<const float> power, double segments, bool masks) {
    const std::size_t bins = power.size();
    StreamNoise noise{std::vector<float>(bins)};
    std::vector<float>& smooth = noise.levels;
    smooth_bandpass(power, smooth.data());
    std::vector<float> some;
    for (std::size_t k = 0; k < bins; k += 1 + bins / 128)
        some.push_back(smooth[k]);
    const float usual = std::max(median(some), std::numeric_limits<float>::min());
    const float faintest = faintest_fraction * usual;
    const auto limit = static_cast<float>(std::max(1.25, gamma_threshold(segments, 7)));
    for (std::size_t k = 0; k < bins && masks; ++k)
        if (power[k] > limit * smooth[k] && power[k] > faintest)
            noise.lines.insert(noise.lines.end(), {(k + bins - 1) % bins, k, (k + 1) % bins});
    std::ranges::sort(noise.lines);
    noise.lines.erase(std::unique(noise.lines.begin(), noise.lines.end()), noise.lines.end());
    for (const std::size_t k : noise.lines)
        noise.line_power += (power[k] - std::exchange(smooth[k], 0.0F)) / usual / to_double(bins);

    double ratios = 0;
    std::size_t kept = 0;
    for (std::size_t k = 0; k < bins; ++k)
        if (smooth[k] > faintest) {
            ratios += power[k] / smooth[k];
            ++kept;
        }
    const auto scale = static_cast<float>(ratios / to_double(std::max<std::size_t>(kept, 1)));
    for (float& level : smooth)
        level = level > faintest ? level * scale : 0;
    return noise;
}

// The window's energy in each run of a segment.
std::vector<double> run_energies(const Band& band, std::size_t bins) {
    const std::vector<float> window = make_window(Window::hann, bins * band.values_per_sample());
    std::vector<double> energies(bins / run_samples);
    for (std::size_t i = 0; i < window.size(); ++i)
        energies[i * energies.size() / window.size()] += window[i] * window[i];
    return energies;
}

// Scales each segment's factors up for what its blanks take of the window, or blanks it if that is over half.
void make_up_for_blanks(std::span<float> factors, std::span<const double> energies) {
    const double whole = std::reduce(energies.begin(), energies.end());
    for (; factors.size() >= energies.size(); factors = factors.subspan(energies.size())) {
        double kept = whole;
        for (std::size_t run = 0; run < energies.size(); ++run)
            kept -= factors[run] > 0 ? 0 : energies[run];
        for (float& factor : factors.first(energies.size()))
            factor *= kept < whole / 2 ? 0 : static_cast<float>(std::sqrt(whole / kept));
    }
}

// The segments of one stream that its mean spectrum is made of.
struct ChosenSegments {
    std::size_t count = 0;
    bool has_dropped = false;
};

// Blanks the segments that hold a bright pulse: those that are over `most_ratio` times the median.
ChosenSegments drop_bright_segments(std::span<const float> totals, double most_ratio, std::size_t segment_runs,
                                    std::vector<float>& factors) {
    constexpr std::size_t min_segments = 4;
    const auto is_live = [&](std::size_t segment) {
        return factors.empty() ||
               std::ranges::max(std::span(factors).subspan(segment * segment_runs, segment_runs)) > 0;
    };
    std::vector<float> live;
    for (std::size_t segment = 0; segment < totals.size(); ++segment)
        if (is_live(segment)) {
            check_finite(totals[segment]);
            live.push_back(totals[segment]);
        }
    if (live.size() < min_segments)
        return {};
    const double most = median(live) * most_ratio;
    ChosenSegments chosen{live.size()};
    for (std::size_t segment = 0; segment < totals.size(); ++segment)
        if (totals[segment] > most) {
            factors.resize(totals.size() * segment_runs, 1);
            std::fill_n(&factors[segment * segment_runs], segment_runs, 0.0F);
            chosen = {chosen.count - 1, true};
        }
    return chosen;
}

} // namespace

std::vector<StreamNoise> measure_noise(VoltageMeter& meter, const Band& band, const PackedVoltages& voltages,
                                       std::size_t bins, bool masks) {
    constexpr std::size_t slab_segments = 64; // short enough to keep a device busy with a single stream
    const MeterShape shape{bins, bins, slab_segments, voltages.samples / bins, true};
    const std::vector<double> energies = run_energies(band, bins);
    std::vector<MeteredStream> streams = all_streams(voltages);
    for (MeteredStream& stream : streams)
        make_up_for_blanks(stream.factors, energies);
    const PowerSums all = meter.measure(voltages, shape, streams);
    const auto totals_of = [&](std::size_t i) {
        return std::span(all.totals).subspan(i * shape.segments, shape.segments);
    };

    const double most_ratio = gamma_threshold(to_double(bins) / 2, 5);
    std::vector<ChosenSegments> chosen;
    std::vector<MeteredStream> again;
    for (MeteredStream& own : streams) {
        chosen.push_back(drop_bright_segments(totals_of(own.stream), most_ratio, energies.size(), own.factors));
        if (chosen.back().has_dropped)
            again.push_back(std::move(own));
    }
    const PowerSums quiet = meter.measure(voltages, shape, again);

    const double window_energy = std::reduce(energies.begin(), energies.end());
    std::vector<StreamNoise> noises;
    std::vector<float> power(bins);
    for (std::size_t stream = 0, redone = 0; stream < streams.size(); ++stream) {
        const auto [count, has_dropped] = chosen[stream];
        if (count == 0) {
            noises.push_back({std::vector<float>(bins)});
            continue;
        }
        const std::size_t slabs = shape.slabs();
        const float* const sums = has_dropped ? &quiet.sums[redone++ * bins * slabs] : &all.sums[stream * bins * slabs];
        const auto scale = static_cast<float>(1 / window_energy / to_double(count));
        for (std::size_t k = 0; k < bins; ++k)
            power[k] = scale * std::reduce(sums + k * slabs, sums + (k + 1) * slabs);
        StreamNoise& noise = noises.emplace_back(noise_under(power, to_double(count), masks));
        const auto mean = static_cast<float>(std::reduce(power.begin(), power.end()) * window_energy);
        for (const float total : totals_of(stream))
            noise.powers.push_back(total > 0 && mean > 0 ? total / mean : 1);
    }
    return noises;
}

} // namespace ozma::dispersed
