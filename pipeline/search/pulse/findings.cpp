#include "pipeline/search/pulse/findings.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/result/strongest.hpp"
#include "pipeline/search/pulse/periodic.hpp"

namespace ozma::pulse {
namespace {

// A pulse's event with what its fit measured. Without a fit, the DM's error is that of a Gaussian of the boxcar's
// width.
dispersed::Event refined(dispersed::Event event, const dispersed::DmPlan& plan) {
    if (!event.fit) {
        constexpr double widths = 1.75; // of sweep, at S/N 1: sqrt(2) sigma over the band's lever of 1 / sqrt(12)
        const double snr = (event.ratio() - 1) * std::sqrt(event.gamma_shape);
        const double step = plan.grid.coherent_sweep_step(event.width);
        const double error = std::hypot(widths * event.width / snr, step / 4) / (plan.band.sweep * event.band_fraction);
        event.fit = {
            event.time, event.dm, error, event.width, event.energy, event.gamma_shape, {0, plan.band.channels.size()}};
    }
    const dispersed::PulseFit& fit = *event.fit;
    std::tie(event.time, event.dm, event.width, event.energy, event.gamma_shape) =
        std::tie(fit.time, fit.dm, fit.width, fit.energy, fit.gamma_shape);
    return event;
}

// Whether a pulse's DM cannot be told from that of interference, in a search whose largest DM could be.
bool seems_undispersed(const dispersed::Event& event, const dispersed::DmPlan& plan) {
    const double resolution = std::max(event.width / 2, 2.0); // a shorter sweep needs a firmer measurement
    const double errors = (event.dm * plan.band.sweep < resolution ? 2 : 1) * dispersed::least_dm_errors;
    return (event.dm < errors * event.fit->dm_error || event.dm < plan.min_astrophysical_dm) &&
           plan.largest_dm() * plan.band.sweep > 2 * resolution;
}

// Whether the DM is too near to an end of the range, other than 0, to be told from one beyond it. Only a fit can leave
// the trials, the last of which is half a step from the end.
bool is_at_the_last_dm(const dispersed::Event& event, const dispersed::DmPlan& plan) {
    const double near = event.fit->dm_error * (plan.band.channels.size() > 1 ? 1 : 2.5);
    return !event.masked && 2 * near < plan.dm.high - plan.dm.low &&
           ((plan.dm.high != 0 && event.dm + near > plan.dm.high) ||
            (plan.dm.low != 0 && event.dm - near < plan.dm.low));
}

// Gives a refined event its physical coordinates and its flags.
Candidate candidate_of(const dispersed::Event& event, const dispersed::RunInput& input) {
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
    if (std::isfinite(event.fit->dm_error))
        candidate.dm_error = event.fit->dm_error;
    if (const Interval hz = band.frequencies_of(event.fit->channels); band.sweep > 0)
        candidate.bandwidth_hz = hz.high - hz.low;
    if (event.time < reach || event.time + reach > to_double(band.samples) || is_at_the_last_dm(event, input.plan))
        candidate.flags.push_back(Flag::edge);
    if (event.masked || event.undispersed || seems_undispersed(event, input.plan))
        candidate.flags.push_back(Flag::rfi);
    return candidate;
}

// Of an event or its fit.
template <typename Pulse>
bool is_valid(const Pulse& pulse) {
    return std::isfinite(pulse.time + pulse.dm + pulse.width + pulse.energy + pulse.gamma_shape) && pulse.width > 0 &&
           pulse.energy > 0 && pulse.gamma_shape > 0;
}

void check_crossings(const RunCrossings& crossings, const Schedule& schedule) {
    require_valid(crossings.run < schedule.runs().all.size());
    const std::size_t channels = schedule.channels_of(crossings.run);
    for (const dispersed::Event& event : crossings.events) {
        const std::optional<dispersed::PulseFit>& fit = event.fit;
        require_valid(
            is_valid(event) && event.band_fraction > 0 && event.band_fraction <= 1 &&
            (!fit || (is_valid(*fit) && fit->channels.first < fit->channels.end && fit->channels.end <= channels)));
    }
    check_periods(crossings, schedule);
}

} // namespace

void add_pulses(Clusters& clusters, const dispersed::RunInput& input, std::size_t most, PulseFindings& findings) {
    for (const dispersed::Event& event : clusters.finish())
        if (!event.fit || event.fit->crosses)
            findings.candidates.push_back(candidate_of(refined(event, input.plan), input));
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
        place->harmonic_sums.insert(place->harmonic_sums.end(), more.harmonic_sums.begin(), more.harmonic_sums.end());
        dispersed::keep_best(place->harmonic_sums);
        place->sample_gamma_shape = std::max(place->sample_gamma_shape, more.sample_gamma_shape);
    }
    all.overflowed = all.overflowed || own.overflowed;
    all.coverage.add(own.coverage);
}

void Coverage::add(const Coverage& other) {
    any_noise = any_noise || other.any_noise;
    samples += other.samples;
    masks.add(other.masks);
    digest.add(other.digest);
}

} // namespace ozma::pulse
