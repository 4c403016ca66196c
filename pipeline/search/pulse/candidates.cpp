#include "pipeline/search/pulse/candidates.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

namespace ozma::pulse {

namespace {

// `resolution` is the least sweep that tells a DM from none.
Candidate placed(const dispersed::Event& event, double resolution, const dispersed::RunInput& source) {
    const dispersed::Band& band = source.plan.band;
    const dispersed::Channel& top = band.channels.front();
    const double sweep = event.dm * band.sweep;
    const auto sample_at = [&](double sample) {
        return source.run.first_sample +
               static_cast<std::uint64_t>(std::clamp(sample, 0.0, to_double(band.samples))) * band.values_per_sample();
    };
    const double reach = (std::abs(sweep) + event.width) / 2;
    Candidate candidate{.kind = Kind::pulse,
                        .channel = source.axes.channel_of(top.subband),
                        .bin = band.stored || top.width_hz < 0 ? top.bin : source.axes.bins() - 1,
                        // Sample n of voltages is at n samples, where a spectrum's centre is half a sample later.
                        .time_s =
                            source.run.start_s + (event.time - sweep / 2 - (band.stored ? 0 : 0.5)) * band.sample_s,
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
    if (event.undispersed || ((sweep < resolution || event.dm < source.plan.min_astrophysical_dm) &&
                              source.plan.largest_dm() * band.sweep > 2 * resolution))
        candidate.flags.push_back(Flag::rfi);
    return candidate;
}

} // namespace

Candidate candidate_of(const dispersed::Event& event, const dispersed::RunInput& source) {
    return placed(event, event.width / 2, source);
}

Candidate candidate_of(const dispersed::Periodic& periodic, const dispersed::RunInput& source) {
    const dispersed::Band& band = source.plan.band;
    Candidate candidate = placed(periodic.event, periodic.event.width / 4, source);
    candidate.kind = Kind::periodic;
    std::erase(candidate.flags, Flag::edge);
    const double period_s = periodic.period * band.sample_s;
    candidate.period_s = period_s;
    candidate.time_s -= std::floor((candidate.time_s - source.run.start_s) / period_s) * period_s;
    candidate.first_sample = source.run.first_sample;
    candidate.end_sample = source.run.first_sample + source.run.samples;
    return candidate;
}

} // namespace ozma::pulse
