#include "pipeline/search/peaks/spike_or_line.hpp"

#include "pipeline/number.hpp"
#include "pipeline/search/peaks/spike_limits.hpp"

#include <algorithm>

namespace ozma {
namespace {

// Only bins that crossed are looked at, so modest evidence shows that one holds more than noise.
constexpr double log_chance_of_steady = -9;
// A burst shorter than a spectrum can still fall into two.
constexpr std::uint64_t spectra_of_a_burst = 2;

} // namespace

Signals keep_each_signal_once(const PeakRules& rules, const MeanSpectrum& mean, const Excess& excess, Signals found) {
    if (!rules.spike_log_chance || excess.spectra.empty())
        return found;
    const auto mostly_on = [&](std::size_t bin) {
        return excess.spectra[bin] > std::max<std::uint64_t>(mean.spectra() / 2, 1);
    };

    const double spike_threshold = threshold(*rules.spike_log_chance, mean.single_spectrum_noise());
    std::erase_if(found.spikes, [&](const Spike& spike) {
        const Remainder rest = mean.without(excess, spike.peak.bin);
        const bool usual_for_its_bin =
            rest.log_chance < log_chance_of_steady && spike.peak.raw_power < spike_threshold * rest.raw_power;
        const bool stretch_of_a_line = rest.log_chance < rules.line_log_chance && spike.spectra() > spectra_of_a_burst;
        return mostly_on(spike.peak.bin) || usual_for_its_bin || stretch_of_a_line;
    });

    std::vector<bool> in_spike(rules.bins);
    for (const Spike& spike : found.spikes)
        std::fill(in_spike.begin() + static_cast<std::ptrdiff_t>(spike.first_bin),
                  in_spike.begin() + static_cast<std::ptrdiff_t>(spike.end_bin), true);
    // A strong spike raises its own bin's limit, under which its first and last spectrum may each stay.
    const double spill = 2 * steady_margin(rules.tile_spectra) / real(rules.tile_spectra);
    std::erase_if(found.lines, [&](const Line& line) {
        if (excess.spectra[line.bin] == 0 || mostly_on(line.bin))
            return false;
        if (in_spike[line.bin])
            return mean.without(excess, line.bin, spill).log_chance >= rules.line_log_chance;
        // Its crossings were not kept as spikes. They are a line's best moments, or a broadband burst's highest bins.
        return mean.without(excess, line.bin).log_chance >= std::max(rules.line_log_chance, log_chance_of_steady);
    });
    return found;
}

} // namespace ozma
