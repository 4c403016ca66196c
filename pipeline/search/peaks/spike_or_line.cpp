#include "pipeline/search/peaks/spike_or_line.hpp"

#include "pipeline/core/number.hpp"

#include <algorithm>

namespace ozma::peaks {
namespace {

// Only bins that crossed are tested, so a modest significance shows that one holds a steady signal.
constexpr double log_chance_of_steady = -9;
// A burst shorter than a spectrum can still fall into two.
constexpr std::uint64_t spectra_of_a_burst = 2;
// A tile's sums are floats, so subtracting a spike from them leaves an error of this fraction of the spike.
constexpr double sum_rounding = 1e-5;

std::vector<double> without_crossings(const SubbandSums& subband) {
    std::vector<double> rest(subband.sums.size());
    std::ranges::transform(subband.sums, subband.excess.power, rest.begin(),
                           [](double sum, float excess) { return std::max(0.0, sum - excess * (1 + sum_rounding)); });
    return rest;
}

std::vector<bool> bins_of(const std::vector<Spike>& spikes, std::size_t bins) {
    std::vector<bool> covered(bins);
    for (const Spike& spike : spikes)
        std::fill(covered.begin() + static_cast<std::ptrdiff_t>(spike.first_bin),
                  covered.begin() + static_cast<std::ptrdiff_t>(spike.end_bin), true);
    return covered;
}

// A tone that drifts, or is switched on, is in some bins of some tile only briefly. Such a spike lies on the line's
// body, and either lasts or is no stronger than the tone.
bool is_stretch_of_a_line(const Spike& spike, const std::vector<Line>& lines) {
    constexpr std::size_t touching = 2;
    const auto is_stretch_of = [&](const Line& line) {
        const bool touches = spike.peak.bin < line.end_bin + touching && line.first_bin <= spike.peak.bin + touching;
        return touches && (spike.spectra() > spectra_of_a_burst || spike.peak.power < 2 * line.body_power);
    };
    const auto above = std::ranges::lower_bound(lines, spike.peak.bin, {}, &Line::bin);
    return (above != lines.end() && is_stretch_of(*above)) || (above != lines.begin() && is_stretch_of(*(above - 1)));
}

} // namespace

Signals keep_each_signal_once(const PeakRules& rules, const SubbandSums& subband, Signals found) {
    const std::vector<std::uint32_t>& crossed = subband.excess.spectra;
    if (!rules.spike_log_chance || crossed.empty())
        return found;
    const std::vector<double> rest_sums = without_crossings(subband);
    const MeanSpectrum rest(rules, rest_sums, subband.spectra);
    const auto mostly_on = [&](std::size_t bin) {
        return crossed[bin] > std::max<std::uint64_t>(subband.spectra / 2, 1);
    };

    const double spike_threshold = rest.silent() ? 0 : threshold(*rules.spike_log_chance, rest.single_spectrum_noise());
    std::erase_if(found.spikes, [&](const Spike& spike) {
        const std::size_t bin = spike.peak.bin;
        double usual_power = 0;
        for (std::size_t i = bin; i < rest_sums.size(); i += rules.bins)
            usual_power += rest_sums[i] / to_double(subband.spectra);
        return mostly_on(bin) ||
               (spike.peak.raw_power < spike_threshold * usual_power && rest.log_chance_at(bin) < log_chance_of_steady);
    });

    std::vector<bool> in_spike = bins_of(found.spikes, rules.bins);
    // Crossings that were not kept as spikes are a line's best moments, or a broadband burst's highest bins.
    std::erase_if(found.lines, [&](const Line& line) {
        const double needed =
            in_spike[line.bin] ? rules.line_log_chance : std::max(rules.line_log_chance, log_chance_of_steady);
        return crossed[line.bin] > 0 && !mostly_on(line.bin) && rest.log_chance_at(line.bin) >= needed;
    });

    std::erase_if(found.spikes, [&](const Spike& spike) { return is_stretch_of_a_line(spike, found.lines); });

    // The power of a spike that is reported is not its line's as well.
    in_spike = bins_of(found.spikes, rules.bins);
    for (Line& line : found.lines)
        if (in_spike[line.bin] && !mostly_on(line.bin))
            line = rest.line_at(line.bin, line.wide);
    return found;
}

} // namespace ozma::peaks
