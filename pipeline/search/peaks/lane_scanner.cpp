#include "pipeline/search/peaks/lane_scanner.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"

#include <algorithm>
#include <bit>

namespace ozma::peaks {
namespace {

constexpr std::size_t pilot_spectra = 16; // these give the weights for a lane's first tile
constexpr std::size_t max_rounds = 3;     // each uncovers spikes that stronger ones in their bins hid
constexpr float rounding_margin = 0.999F;
// With weights that are this good, another pass would rule out few more spectra.
constexpr float good_guess = 0.9F;

// The least guess / truth, at most 1: how far a power that was weighted by `guess` may fall short of its true value.
OZMA_VECTORIZED float least_ratio(std::span<const float> guess, std::span<const float> truth) {
    auto least = std::bit_cast<std::uint32_t>(1.0F); // as an integer, 0 / 0 is larger than any ratio
    for (std::size_t k = 0; k < truth.size(); ++k)
        least = std::min(least, std::bit_cast<std::uint32_t>(guess[k] / truth[k]));
    return std::bit_cast<float>(least);
}

} // namespace

LaneScanner::LaneScanner(const PeakRules& rules, const SpectraSpec& spec, const Waterfall& waterfall, std::size_t lanes)
    : rules_(rules), subband_size_(rules.polarizations * rules.bins), row_size_(spec.row_size()),
      max_rows_(spec.max_rows), waterfall_(waterfall), latest_weights_(lanes) {}

LaneScan LaneScanner::scan(SpectraStage& stage, const LoadedLane& lane) {
    const std::size_t spectra = lane.frames.size();
    LaneScan scan{{.lane = lane.lane, .spectra = spectra}};
    if (spectra == 0)
        return scan;

    const Weights guess = guess_weights(stage, lane);
    const PowerRequest request{lane.frames, std::min<std::uint64_t>(waterfall_.row_spectra(), spectra), *guess,
                               peak_floor(rules_.bins)};
    const Power power = stage.power(request);
    scan.add_rows(lane, request, power.rows, subband_size_, waterfall_);
    if (rules_.spike_log_chance)
        find_spikes(scan, stage, lane, {guess, {power.peaks.begin(), power.peaks.end()}});
    return scan;
}

void LaneScanner::find_spikes(LaneScan& scan, SpectraStage& stage, const LoadedLane& lane, Peaks peaks) {
    Limits limits = limits_from(scan.sums, scan.spectra, scan.spectra);
    bool may_hide_more = true;
    for (std::size_t round = 0; round < max_rounds && may_hide_more; ++round) {
        const Weights weights = joined_weights(limits);
        std::vector<std::uint32_t> frames = suspects(lane, peaks, limits);
        if (frames.size() > std::max(max_rows_, scan.spectra / 4) &&
            least_ratio(*peaks.weights, *weights) < good_guess) {
            const Power power = stage.power({lane.frames, scan.spectra, *weights, peak_floor(rules_.bins)});
            peaks = {weights, {power.peaks.begin(), power.peaks.end()}};
            frames = suspects(lane, peaks, limits);
        }
        examine(scan, stage, lane, {frames, 1, *weights, peak_floor(rules_.bins)}, limits);

        may_hide_more = false;
        for (std::size_t subband = 0; subband < limits.size(); ++subband)
            may_hide_more |=
                limits[subband].relax(std::span(scan.sums).subspan(subband * subband_size_), scan.excess[subband]);
    }
    const Weights weights = joined_weights(limits);
    const std::lock_guard lock(weights_mutex_);
    latest_weights_[lane.lane] = weights;
}

LaneScanner::Limits LaneScanner::limits_from(std::span<const float> sums, std::size_t spectra,
                                             std::size_t tile_spectra) const {
    Limits limits;
    for (std::size_t first = 0; first < row_size_; first += subband_size_)
        limits.emplace_back(rules_, sums.subspan(first, subband_size_), spectra, tile_spectra);
    return limits;
}

LaneScanner::Weights LaneScanner::guess_weights(SpectraStage& stage, const LoadedLane& lane) {
    if (const std::lock_guard lock(weights_mutex_); latest_weights_[lane.lane])
        return latest_weights_[lane.lane];
    auto none = std::make_shared<const std::vector<float>>(row_size_);
    if (lane.frames.size() <= pilot_spectra)
        return none;
    const Power pilot = stage.power({std::span(lane.frames).first(pilot_spectra), pilot_spectra, *none});
    return joined_weights(limits_from(pilot.rows, pilot_spectra, lane.frames.size()));
}

LaneScanner::Weights LaneScanner::joined_weights(const Limits& limits) const {
    auto weights = std::make_shared<std::vector<float>>();
    weights->reserve(row_size_);
    for (const SpikeLimits& subband : limits)
        weights->insert(weights->end(), subband.weights().begin(), subband.weights().end());
    return weights;
}

// The frames that may hold a spike. No bin's weighted powers can add up to more than the polarizations' peaks do.
std::vector<std::uint32_t> LaneScanner::suspects(const LoadedLane& lane, const Peaks& peaks,
                                                 const Limits& limits) const {
    std::vector<float> bounds; // [subband]
    for (const SpikeLimits& subband : limits)
        bounds.push_back(
            subband.limit() * rounding_margin *
            least_ratio(std::span(*peaks.weights).subspan(bounds.size() * subband_size_), subband.weights()));

    std::vector<std::uint32_t> frames;
    auto peak = peaks.highest.begin();
    for (const std::uint32_t frame : lane.frames) {
        bool suspect = false;
        for (const float bound : bounds) {
            float sum = 0;
            for (std::size_t p = 0; p < rules_.polarizations; ++p)
                sum += *peak++;
            suspect = suspect || !(sum < bound);
        }
        if (suspect)
            frames.push_back(frame);
    }
    return frames;
}

void LaneScanner::examine(LaneScan& scan, SpectraStage& stage, const LoadedLane& lane, PowerRequest request,
                          const Limits& limits) const {
    scan.crossings.clear();
    scan.excess.assign(limits.size(), {});
    for (std::span<const std::uint32_t> left = request.frames; !left.empty();
         left = left.subspan(request.frames.size())) {
        request.frames = left.first(std::min(max_rows_, left.size()));
        std::span<const float> spectra = stage.power(request).rows;
        for (const std::uint32_t frame : request.frames)
            for (std::size_t subband = 0; subband < limits.size(); ++subband, spectra = spectra.subspan(subband_size_))
                for (SpikeCrossing& crossing :
                     limits[subband].find_crossings(spectra.first(subband_size_), scan.excess[subband])) {
                    crossing.subband = lane.lane * limits.size() + subband;
                    crossing.spectrum = lane.spectrum_of(frame);
                    scan.crossings.push_back(crossing);
                }
    }
}

} // namespace ozma::peaks
