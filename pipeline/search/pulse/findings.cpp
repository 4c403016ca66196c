#include "pipeline/search/pulse/findings.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/result/strongest.hpp"
#include "pipeline/search/pulse/periodic.hpp"

namespace ozma::pulse {
namespace {

// Gives an event its physical coordinates and its flags. `resolution` is the shortest sweep that can be told from DM 0.
Candidate placed(const dispersed::Event& event, double resolution, const dispersed::RunInput& input) {
    const dispersed::Band& band = input.plan.band;
    const dispersed::Channel& top = band.channels.front();
    const double sweep = event.dm * band.sweep;
    const auto sample_at = [&](double sample) {
        return input.run.first_sample +
               static_cast<std::uint64_t>(std::clamp(sample, 0.0, to_double(band.samples))) * band.values_per_sample();
    };
    const double reach = (std::abs(sweep) + event.width) / 2;
    Candidate candidate{.kind = Kind::pulse,
                        .channel = input.axes.channel_of(top.subband),
                        .bin = band.stored || top.width_hz < 0 ? top.bin : input.axes.bins() - 1,
                        // Voltage sample n is at time n, but spectrum n is centred at n + 0.5.
                        .time_s =
                            input.run.start_s + (event.time - sweep / 2 - (band.stored ? 0 : 0.5)) * band.sample_s,
                        .frequency_hz = band.top_hz,
                        .dm = event.dm,
                        .width_s = event.width * band.sample_s,
                        .power = event.ratio(),
                        .sigma = gamma_sigma(event.gamma_shape, event.ratio()),
                        .snr = (event.ratio() - 1) * std::sqrt(event.gamma_shape),
                        .subband = top.subband,
                        .first_sample = sample_at(event.time - reach),
                        .end_sample = sample_at(event.time + reach + 1),
                        .dm_trial = event.dm_trial,
                        .members = event.members};
    if (event.time < reach || event.time + reach > to_double(band.samples))
        candidate.flags.push_back(Flag::edge);
    resolution = std::max(resolution, 2.0);
    if (event.undispersed || ((sweep < resolution || event.dm < input.plan.min_astrophysical_dm) &&
                              input.plan.largest_dm() * band.sweep > 2 * resolution))
        candidate.flags.push_back(Flag::rfi);
    return candidate;
}

Candidate candidate_of(const dispersed::Event& event, const dispersed::RunInput& input) {
    return placed(event, event.width / 2, input);
}

bool is_valid(const dispersed::Event& event) {
    return std::isfinite(event.time + event.dm + event.width + event.energy + event.gamma_shape) && event.width > 0 &&
           event.energy > 0 && event.gamma_shape > 0;
}

void check_crossings(const RunCrossings& crossings, const Schedule& schedule) {
    require_valid(crossings.run < schedule.runs().all.size() && std::ranges::all_of(crossings.events, is_valid));
    check_folds(crossings, schedule);
}

} // namespace

void add_pulses(Clusters& clusters, const dispersed::RunInput& input, std::size_t most, PulseFindings& findings) {
    for (const dispersed::Event& event : clusters.finish())
        findings.candidates.push_back(candidate_of(event, input));
    if (findings.candidates.size() > most + most / 4) // so that they are not sorted after every run
        findings.overflowed = keep_strongest(findings.candidates, most);
    findings.overflowed = findings.overflowed || clusters.overflowed();
}

void add_part(const PulseFindings& own, const Schedule& schedule, PulseFindings& all) {
    for (const RunCrossings& more : own.crossings) {
        check_crossings(more, schedule);
        auto place = std::ranges::lower_bound(all.crossings, more.run, {}, &RunCrossings::run);
        if (place == all.crossings.end() || place->run != more.run)
            place = all.crossings.insert(place, {more.run});
        place->events.insert(place->events.end(), more.events.begin(), more.events.end());
        place->folds.insert(place->folds.end(), more.folds.begin(), more.folds.end());
        place->fold_gamma_shape = std::max(place->fold_gamma_shape, more.fold_gamma_shape);
    }
    all.overflowed = all.overflowed || own.overflowed;
    all.coverage.add(own.coverage);
}

void Coverage::add(const Coverage& other) {
    any_noise = any_noise || other.any_noise;
    masked_samples += other.masked_samples;
    samples += other.samples;
    masks.add(other.masks);
    digest.add(other.digest);
}

} // namespace ozma::pulse
