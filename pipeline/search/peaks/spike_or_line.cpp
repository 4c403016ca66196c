#include "pipeline/search/peaks/spike_or_line.hpp"

#include <algorithm>

namespace ozma {
namespace {

// Only the bins of spikes are looked at, so modest evidence shows that one holds more than noise.
constexpr double log_chance_of_steady = -9;
// A burst shorter than a spectrum can still fall into two.
constexpr std::uint64_t spectra_of_a_burst = 2;

} // namespace

Signals keep_each_signal_once(const PeakRules& rules, const MeanSpectrum& mean, const ExcessByBin& excess,
                              Signals found) {
    if (!rules.spike_log_chance)
        return found;
    const auto rest = [&](std::size_t bin) { return mean.ratio_without(bin, excess.at(bin).power); };
    const auto log_chance_of_rest = [&](std::size_t bin) { return log_chance(rest(bin), mean.noise_at(bin)); };
    const auto mostly_on = [&](std::size_t bin) {
        return 2 * excess.at(bin).spectra > mean.spectra() && mean.spectra() > 1;
    };

    const double spike_threshold = threshold(*rules.spike_log_chance, mean.single_spectrum_noise());
    std::erase_if(found.spikes, [&](const Spike& spike) {
        const std::size_t bin = spike.peak.bin;
        const double evidence = log_chance_of_rest(bin);
        const bool usual_for_its_bin =
            evidence < log_chance_of_steady && spike.peak.power < spike_threshold * rest(bin);
        const bool stretch_of_a_line = evidence < rules.line_log_chance && spike.spectra > spectra_of_a_burst;
        return mostly_on(bin) || usual_for_its_bin || stretch_of_a_line;
    });

    std::vector<bool> in_spike(rules.bins);
    for (const Spike& spike : found.spikes)
        std::fill(in_spike.begin() + static_cast<std::ptrdiff_t>(spike.first_bin),
                  in_spike.begin() + static_cast<std::ptrdiff_t>(spike.end_bin), true);
    std::erase_if(found.lines, [&](const Line& line) {
        return in_spike[line.bin] && excess.contains(line.bin) && !mostly_on(line.bin) &&
               log_chance_of_rest(line.bin) >= rules.line_log_chance;
    });
    return found;
}

} // namespace ozma
