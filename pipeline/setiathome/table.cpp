#include "pipeline/setiathome/table.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <tuple>

namespace ozma::multibeam {
namespace {

constexpr double most_pairs = 2e6; // ten times the largest real unit's
constexpr std::size_t most_overlaps = 16;

std::size_t rounded(double value) {
    return static_cast<std::size_t>(std::llround(value));
}

// SETI@home's rules for which searches an FFT length gets, and how far apart its chirp rates are.
class Rules {
public:
    explicit Rules(const Unit& unit)
        : unit_(unit), slew_deg_per_s_(unit.angle_range_deg / unit.duration_s()),
          beams_(std::max(unit.angle_range_deg / unit.beam_deg, 1.0) * unit.pulse_beams),
          longest_for_pulses_(std::min(std::floor(to_double(unit.samples) / (to_double(unit.pulse_min) * beams_)),
                                       to_double(unit.pulse_fft_max))) {}

    // Whether the sky drifts through the beam at a rate for which a source's rise and fall is modelled.
    [[nodiscard]] bool is_drift_scan() const {
        return slew_deg_per_s_ >= unit_.pot_min_slew && slew_deg_per_s_ <= unit_.pot_max_slew;
    }

    [[nodiscard]] bool has_gaussians(std::size_t bins) const {
        return is_drift_scan() && bins <= unit_.samples / unit_.gauss_pot_length;
    }

    [[nodiscard]] bool has_pulses(std::size_t bins) const {
        return to_double(bins) >= std::ceil(to_double(unit_.samples) / (to_double(unit_.pulse_max) * beams_)) &&
               (!is_drift_scan() || has_gaussians(bins)) && bins <= longest_with_room_for_pulse();
    }

    // One step moves a signal by chirp_resolution bins, over the longest time for which a search follows it.
    [[nodiscard]] double chirp_step_hz_per_s(std::size_t bins) const {
        const double in_beam_s = unit_.duration_s() * unit_.beam_deg / unit_.angle_range_deg;
        const double frame_s = to_double(bins) / unit_.sample_rate_hz;
        const bool has_segments = to_double(bins) <= longest_for_pulses_ && bins <= unit_.samples / unit_.triplet_min;
        const double span_s = has_gaussians(bins) ? 2 * in_beam_s
                              : has_segments      ? std::min(in_beam_s, unit_.beam_deg / unit_.pot_min_slew)
                                                  : frame_s;
        return unit_.chirp_resolution / (span_s * frame_s);
    }

private:
    // At longer FFTs, a pulse would miss the threshold even if it held all of its segment's power.
    [[nodiscard]] std::size_t longest_with_room_for_pulse() const {
        for (std::size_t bins = unit_.samples; bins > 0; bins /= 2) {
            const std::size_t width = rounded(to_double(unit_.samples / bins) / beams_);
            if ((unit_.lengths & bins) != 0 && to_double(bins) <= longest_for_pulses_ && width >= 2 &&
                fold_threshold(unit_.pulse_thresh, (width / 2 + 1) / 2, 3) <= to_double(width))
                return bins;
        }
        return 0;
    }

    const Unit& unit_;
    double slew_deg_per_s_;
    double beams_;
    double longest_for_pulses_;
};

// SETI@home's client holds these values in floats, which changes how some widths round.
Segments segments_of(const Unit& unit, std::size_t frames) {
    const double duration_s = static_cast<float>(unit.duration_s());
    const double beams_per_s =
        static_cast<float>(static_cast<float>(unit.angle_range_deg / duration_s) / unit.beam_deg);
    const double beam_frames =
        beams_per_s * duration_s < unit.pulse_beams ? to_double(frames) : to_double(frames) / duration_s / beams_per_s;
    const std::size_t width = std::min(rounded(beam_frames * unit.pulse_beams), frames);
    if (width == frames)
        return {width, 1, 1, 0};
    const std::size_t advance =
        width - std::min(width, rounded(std::min(beam_frames * unit.pot_overlap_factor, to_double(width))));
    if (advance == 0 || advance * most_overlaps < width)
        return {.width = width};
    return {width, advance, (frames - width + advance - 1) / advance + 1, frames - width};
}

Length plan_length(const Unit& unit, const Rules& rules, std::size_t bins) {
    Length length{.bins = bins, .frames = unit.samples / bins, .frame_s = to_double(bins) / unit.sample_rate_hz};
    length.spikes = to_double(bins) >= unit.spike_thresh && unit.spikes_per_spectrum > 0;
    length.autocorrelations = bins == unit.autocorr_fftlen && unit.autocorr_per_spectrum > 0;
    length.gaussians = rules.has_gaussians(bins);
    length.segments = segments_of(unit, length.frames);
    const std::size_t width = length.segments.width;
    length.triplets =
        width >= unit.triplet_min && to_double(width) >= 3 * unit.triplet_thresh && width <= unit.triplet_max;
    if (rules.has_pulses(bins))
        length.folds = Folds(width, unit.pulse_thresh);
    if (length.segments.count == 0 && length.has_segments())
        throw InputError("its <pot_overlap_factor> leaves next to no step between segments; fetch it again");
    return length;
}

} // namespace

Folds::Folds(std::size_t width, double pulse_thresh) : levels(std::max<std::size_t>(std::bit_width(width), 5) - 4) {
    // Folds of 3, 4 and 5 ways cover the periods from a third of the segment down to a sixth. Halving them covers the
    // shorter periods.
    for (std::size_t ways = 3; ways <= 5; ++ways)
        for (std::size_t p = (ways - 1) * width / ways; p > (ways - 1) * width / (ways + 1) && p >= ways - 1; --p) {
            const auto points = static_cast<std::uint32_t>(p / (ways - 1));
            const auto rest = static_cast<std::uint32_t>(p % (ways - 1));
            if (families.empty() || families.back().ways != ways || families.back().points != points)
                families.push_back({static_cast<std::uint32_t>(ways), points, rest, rest + 1});
            families.back().first_rest = rest;
        }

    Family before;
    for (const Family& family : families) {
        for (std::size_t level = 0; level < levels; ++level) {
            const std::size_t points = family.points >> level;
            const bool same = family.ways == before.ways && points == before.points >> level;
            thresholds.push_back(same ? thresholds[thresholds.size() - levels]
                                      : fold_threshold(pulse_thresh, points, family.ways << level));
        }
        before = family;
    }
}

double fold_threshold(double pulse_thresh, std::size_t points, std::size_t terms) {
    return sum_threshold(to_double(terms), -pulse_thresh - std::log(to_double(points)));
}

Table::Table(const Unit& unit) {
    const Rules rules(unit);
    std::vector<double> steps;
    double entry_count = 0;
    for (std::size_t bins = 1; bins <= unit.samples; bins *= 2)
        if ((unit.lengths & bins) != 0) {
            steps.push_back(rules.chirp_step_hz_per_s(bins));
            for (const ChirpRange& range : unit.chirp_ranges)
                entry_count += (range.lengths & bins) != 0 ? 1 + 2 * range.limit_hz_per_s / steps.back() : 0;
            if (!(entry_count <= most_pairs))
                throw InputError(fmt::format(
                    "its <chirp_limit> and <chirp_resolution> ask for over {} trials; fetch it again", most_pairs));
            lengths.push_back(plan_length(unit, rules, bins));
        }

    // Every length's rates are moved onto the grid of the finest.
    const double grid = std::ranges::min(steps);
    for (std::uint32_t index = 0; index < lengths.size(); ++index)
        for (const ChirpRange& range : unit.chirp_ranges) {
            double rate = 0;
            for (bool even = true; (range.lengths & lengths[index].bins) != 0 && rate <= range.limit_hz_per_s;
                 even = !even) {
                const Pair pair{std::round(rate / grid) * grid, index,
                                !lengths[index].folds.empty() && (even || !rules.is_drift_scan())};
                pairs.push_back(pair);
                if (rate > 0)
                    pairs.push_back({-pair.chirp_hz_per_s, index, pair.pulses});
                rate += steps[index];
            }
        }

    const auto place = [](const Pair& pair) {
        return std::tuple(std::abs(pair.chirp_hz_per_s), pair.chirp_hz_per_s < 0, pair.length);
    };
    std::ranges::sort(pairs, {}, place);
    const auto same = [&](const Pair& a, const Pair& b) { return place(a) == place(b); };
    pairs.erase(std::unique(pairs.begin(), pairs.end(), same), pairs.end());
}

// The published results were made with the rate rounded to a float.
fft::Chirp dechirp_for(const Unit& unit, const Pair& pair) {
    return fft::dechirp(static_cast<float>(pair.chirp_hz_per_s) / (unit.sample_rate_hz * unit.sample_rate_hz));
}

} // namespace ozma::multibeam
