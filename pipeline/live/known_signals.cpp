#include "pipeline/live/known_signals.hpp"

#include "pipeline/result/ranking.hpp"

namespace ozma::live {
namespace {

double length_of(Interval interval) {
    return interval.high - interval.low;
}

bool continues(const LastingSignal& known, const LastingSignal& seen, double bin_hz) {
    // A track may cross from one channel into the next.
    if (known.kind != seen.kind || seen.seen_s.low > known.expires_s ||
        (known.kind == Kind::line && known.subband != seen.subband))
        return false;
    const auto hz_at = [](const LastingSignal& one, double time_s) {
        return one.frequency_hz + one.drift_hz_per_s * (time_s - one.seen_s.high);
    };
    const double middle_s = (known.seen_s.high + seen.seen_s.low) / 2;
    // A drift is known to about a bin over its track's length, and a track that curves turns by far more.
    const double length_s = std::min(length_of(known.seen_s), length_of(seen.seen_s));
    const double slack = known.kind == Kind::drift ? 2 + std::abs(seen.seen_s.low - known.seen_s.high) / length_s : 1;
    if (are_neighbours(hz_at(known, middle_s), known.bandwidth_hz, hz_at(seen, middle_s), seen.bandwidth_hz,
                       slack * bin_hz))
        return true;
    // A long segment shows a line that moves as a wide one.
    return known.kind == Kind::line && seen.seen_s.low < known.seen_s.high &&
           length_of(seen.seen_s) > 2 * length_of(known.seen_s) && seen.frequency_hz >= known.swept_hz.low &&
           seen.frequency_hz <= known.swept_hz.high;
}

// A long segment says less of where a line is now, and of whether it has ended, than the short ones within it did.
void follow(LastingSignal& known, const LastingSignal& seen) {
    if (seen.seen_s.high <= known.seen_s.high ||
        (seen.seen_s.low < known.seen_s.high &&
         seen.expires_s - seen.seen_s.high > 2 * (known.expires_s - known.seen_s.high) &&
         length_of(seen.seen_s) > 2 * length_of(known.seen_s)))
        return;
    const Interval swept{std::min(known.swept_hz.low, seen.swept_hz.low),
                         std::max(known.swept_hz.high, seen.swept_hz.high)};
    known = seen;
    known.swept_hz = swept;
}

} // namespace

KnownSignals::KnownSignals(double short_s, double long_s, std::span<const LastingSignal> lasting)
    : short_s_(short_s), long_s_(long_s) {
    for (const LastingSignal& signal : lasting)
        lasting_.emplace(signal.frequency_hz, signal);
}

// A signal has ended once segments lack it that would have shown it clearly. A faint one comes and goes by chance.
double KnownSignals::patience_s(double clear_s) const {
    constexpr double longest_fade_s = 10;
    constexpr double faint_patience_s = 3600;
    return clear_s > std::max(short_s_, long_s_)
               ? std::max(faint_patience_s, 10 * long_s_)
               : std::max(longest_fade_s, 2.5 * (clear_s <= short_s_ ? short_s_ : long_s_));
}

LastingSignal KnownSignals::as_lasting(const Sighting& sighting) const {
    const Candidate& row = sighting.row;
    const SearchedStretch& stretch = *sighting.stretch;
    const RecordingInfo& info = stretch.recording->info;
    const double start_s =
        info.captures.front().start_s + to_double(sighting.samples.first - stretch.samples.first) / info.sample_rate_hz;
    const double length_s = to_double(sighting.samples.size()) / info.sample_rate_hz;
    const double drift = row.drift_hz_per_s.value_or(0);
    const double hz = row.frequency_hz + drift * length_s;
    const double width_hz = sighting.bandwidth_hz();

    const double clear_s = length_s * std::pow(clear_sigma / std::max(row.sigma, 1.0), 2);
    const double contrast = row.kind == Kind::line ? sighting.contrast_in(stretch.result) : 0;
    return {.kind = row.kind == Kind::drift ? Kind::drift : Kind::line,
            .subband = row.subband,
            .frequency_hz = hz,
            .drift_hz_per_s = drift,
            .bandwidth_hz = width_hz,
            .excess = (row.power - 1) * width_hz,
            .swept_hz = {hz - width_hz / 2, hz + width_hz / 2},
            .seen_s = {start_s, start_s + length_s},
            .contrast = std::isfinite(contrast) ? contrast : row.power,
            .clear_s = clear_s,
            .expires_s = start_s + length_s + patience_s(clear_s)};
}

bool KnownSignals::follows(const Sighting& sighting, double least_share) {
    const LastingSignal seen = as_lasting(sighting);
    const double reach_hz = seen.kind == Kind::drift ? Interval{}.high : sighting.reach_hz();
    const auto distance = [&](auto place) { return std::abs(place->first - seen.frequency_hz); };
    auto nearest = lasting_.end();
    for (auto place = lasting_.lower_bound(seen.frequency_hz - reach_hz);
         place != lasting_.end() && distance(place) <= reach_hz; ++place)
        if ((nearest == lasting_.end() || distance(place) < distance(nearest)) &&
            continues(place->second, seen, sighting.bin_hz()))
            nearest = place;
    if (nearest == lasting_.end() || nearest->second.excess < least_share * seen.excess)
        return false;
    if (sighting.is_lasting()) {
        auto entry = lasting_.extract(nearest);
        follow(entry.mapped(), seen);
        entry.key() = entry.mapped().frequency_hz;
        lasting_.insert(std::move(entry));
    }
    return true;
}

// A spike's power is that of its best spectrum, which noise may well have doubled.
bool KnownSignals::explains(const Sighting& sighting) {
    const std::lock_guard lock(mutex_);
    return follows(sighting, sighting.is_lasting() ? 1.0 / 3 : 1.0 / 6);
}

bool KnownSignals::has_brief(const Sighting& sighting) const {
    const Candidate& row = sighting.row;
    const double rate_hz = sighting.stretch->recording->info.sample_rate_hz;
    return std::ranges::any_of(brief_, [&](const BriefSignal& known) {
        if (!known.is_during(sighting))
            return false;
        if (!row.dm)
            return known.is_beside(sighting);
        // How much later it is at the two ends of the band.
        const double top = to_double(sighting.samples.first) - to_double(known.samples.first);
        const double bottom = to_double(sighting.samples.end) - to_double(known.samples.end);
        const auto [nearer, farther] = std::minmax({std::abs(top), std::abs(bottom)});
        const double near = 2 * (*row.width_s + *known.row.width_s) * rate_hz + 4;
        // What a segment has of a sweep that began before it may fit another DM, on a sweep that touches the true one.
        const bool is_tail = known.samples.first < sighting.stretch->samples.first && !is_interference(known.row) &&
                             row.sigma < known.row.sigma;
        return farther <= near || (is_tail && (nearer <= near || top * bottom < 0));
    });
}

bool KnownSignals::is_sum_of_bursts(const Sighting& line) const {
    double energy = 0;
    for (const BriefSignal& burst : brief_)
        energy += burst.is_during(line) && burst.is_beside(line) ? burst.energy : 0;
    return 3 * energy > (line.row.power - 1) * to_double(line.samples.size());
}

std::vector<Sighting> KnownSignals::new_among(std::vector<Sighting> sightings) {
    const std::lock_guard lock(mutex_);
    std::erase_if(sightings, [&](const Sighting& sighting) {
        return sighting.is_lasting() ? follows(sighting, 0) || is_sum_of_bursts(sighting) : has_brief(sighting);
    });
    for (const Sighting& sighting : sightings)
        if (sighting.is_lasting()) {
            const LastingSignal seen = as_lasting(sighting);
            lasting_.emplace(seen.frequency_hz, seen);
        } else {
            const IndexRange averaged = sighting.row.kind == Kind::line ? sighting.stretch->samples : sighting.samples;
            brief_.push_back({sighting.row, sighting.samples, (sighting.row.power - 1) * to_double(averaged.size())});
        }
    return sightings;
}

void KnownSignals::look_for_lines(const SearchedStretch& segment) {
    const RecordingInfo& info = segment.recording->info;
    const double start_s = info.captures.front().start_s;
    const double length_s = to_double(info.samples) / info.sample_rate_hz;
    const std::lock_guard lock(mutex_);
    for (auto& [hz, known] : lasting_)
        if (known.kind == Kind::line && known.seen_s.high <= start_s && start_s < known.expires_s &&
            4 * length_s > known.clear_s &&
            !has_faded(contrast_at(segment.result, known.subband, hz, known.bandwidth_hz), known.contrast,
                       known.excess / known.bandwidth_hz))
            known.expires_s = std::max(known.expires_s, start_s + length_s + patience_s(known.clear_s));
}

void KnownSignals::pause(double seconds) {
    const std::lock_guard lock(mutex_);
    for (auto& [hz, known] : lasting_)
        known.expires_s += seconds;
}

void KnownSignals::forget_before(double time_s, std::uint64_t sample) {
    const std::lock_guard lock(mutex_);
    std::erase_if(lasting_, [&](const auto& known) { return known.second.expires_s < time_s; });
    std::erase_if(brief_, [&](const BriefSignal& known) { return known.samples.end < sample; });
}

std::vector<LastingSignal> KnownSignals::lasting() const {
    const std::lock_guard lock(mutex_);
    std::vector<LastingSignal> all;
    for (const auto& [hz, known] : lasting_)
        all.push_back(known);
    return all;
}

} // namespace ozma::live
