#include "pipeline/search/peaks/lane_scanner.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/search/peaks/channel_scatter.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace ozma::peaks {
namespace {

constexpr std::size_t pilot_spectra = 16; // these give the weights for a lane's first tile
constexpr std::size_t max_rounds = 3;     // each uncovers spikes that stronger ones in their bins hid
constexpr std::size_t wanted_rows = 8;    // of a pass, to see whether the noise changes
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

// Holds one batch of the frames after another, and calls `take` with each batch's frames.
template <typename Take>
void in_batches(HeldSpectra& held, std::span<const std::uint32_t> frames, Take take) {
    for (std::size_t count = 0; !frames.empty(); frames = frames.subspan(count))
        take(frames.first(count = held.hold(frames)));
}

bool are_usual(std::span<const SpectrumLevels> streams, std::size_t spectrum) {
    return std::ranges::all_of(streams, [&](const SpectrumLevels& own) { return own.is_usual(spectrum); });
}

} // namespace

LaneScanner::LaneScanner(const PeakRules& rules, const SpectraSpec& spec, const Waterfall& waterfall, std::size_t lanes)
    : rules_(rules), parts_(rules.bins), shape_(held_shape(rules, spec)),
      subband_size_(rules.polarizations * rules.bins), row_size_(spec.row_size()), max_rows_(spec.max_rows),
      is_stored_(spec.is_stored), least_peak_(is_stored_ ? 0 : peak_floor(rules.bins)), waterfall_(waterfall),
      latest_weights_(lanes) {}

HeldShape LaneScanner::held_shape(const PeakRules& rules, const SpectraSpec& spec) {
    return {spec.transform.streams, rules.polarizations, rules.bins, BandParts(rules.bins).count()};
}

LaneScan LaneScanner::scan(SpectraStage& stage, HeldSpectra& held, const LoadedLane& lane, bool has_more_tiles) {
    const std::size_t spectra = lane.frames.size();
    LaneScan scan{{.lane = lane.lane, .spectra = spectra}};
    if (spectra == 0)
        return scan;

    const Weights guess = guess_weights(stage, lane);
    const std::size_t row_frames = std::bit_ceil(fft::divide_up(spectra, std::min(wanted_rows, max_rows_)));
    const PowerRequest request{lane.frames, std::min<std::uint64_t>({waterfall_.row_spectra(), row_frames, spectra}),
                               guess ? *guess : std::span<const float>(), least_peak_};
    const Power power = stage.power(request);
    scan.add_rows(lane, request, power.rows, subband_size_, waterfall_);
    check_finite(std::reduce(scan.sums.begin(), scan.sums.end(), 0.0));
    LaneTile tile{stage,
                  held,
                  lane,
                  guess,
                  {power.peaks.begin(), power.peaks.end()},
                  TileSums::of_equal(rules_, scan.sums, spectra)};
    // Stored spectra may be so precise that no quick test would do.
    if (rules_.spike_log_chance &&
        (is_stored_ || rows_look_uneven(rules_, request, power.rows) || !find_spikes(scan, tile))) {
        level_spectra(tile);
        if (is_stored_)
            measure_channel_scatter(tile);
        find_spikes(scan, tile);
    }
    if (const std::lock_guard lock(weights_mutex_); has_more_tiles)
        latest_weights_[lane.lane] = tile.weights;
    scan.totals.weighted = weigh_tile(rules_, std::move(tile.sums), spectra, scan.totals.excess);
    return scan;
}

void LaneScanner::forget(std::size_t lane) {
    const std::lock_guard lock(weights_mutex_);
    latest_weights_[lane] = nullptr;
}

void LaneScanner::level_spectra(LaneTile& tile) const {
    const std::size_t bins = rules_.bins;
    const std::size_t streams = shape_.streams;
    const std::vector<std::uint32_t>& frames = tile.lane.frames;
    const Timed timed("peaks: levels");
    std::vector<std::vector<float>> amplitudes(streams); // [stream][spectrum][part]
    for (std::vector<float>& own : amplitudes)
        own.reserve(frames.size() * parts_.count());
    in_batches(tile.held, frames, [&](auto /*batch*/) {
        for (std::span<const float> rest = tile.held.amplitudes(); !rest.empty();)
            for (std::vector<float>& own : amplitudes) {
                own.insert(own.end(), rest.data(), rest.data() + parts_.count());
                rest = rest.subspan(parts_.count());
            }
    });
    for (std::vector<float>& own : amplitudes)
        tile.levels.emplace_back(rules_, std::move(own));
    tile.is_measured = true;

    std::vector<std::uint32_t> usual;
    std::vector<std::uint32_t> unusual;
    for (std::size_t spectrum = 0; spectrum < frames.size(); ++spectrum)
        (are_usual(tile.levels, spectrum) ? usual : unusual).push_back(frames[spectrum]);
    if (unusual.empty()) {
        tile.levels.clear();
        return;
    }

    tile.sums = {std::vector<float>(row_size_)};
    const std::span<float> sums = tile.sums.sums;
    if (!usual.empty())
        std::ranges::copy(tile.stage.power({usual, usual.size(), {}}).rows, sums.begin());
    in_batches(tile.held, unusual, [&](std::span<const std::uint32_t> batch) {
        std::vector<float> factors;
        for (const std::uint32_t frame : batch)
            for (const std::size_t spectrum = tile.spectrum_in(frame); const SpectrumLevels& own : tile.levels)
                std::ranges::transform(own.weights(spectrum), own.levels(spectrum), std::back_inserter(factors),
                                       std::divides{});
        tile.held.add_up(factors, sums);
    });
    for (std::size_t stream = 0; stream < streams; ++stream)
        for (std::size_t part = 0; part < parts_.count(); ++part) {
            const float weight = tile.sums.weights.emplace_back(tile.levels[stream].total_weights()[part]);
            tile.sums.worth.push_back(tile.levels[stream].worth()[part]);
            for (float& sum : parts_.part(sums.subspan(stream * bins), part))
                sum *= weight > 0 ? static_cast<float>(frames.size()) / weight : 0;
        }
}

void LaneScanner::measure_channel_scatter(LaneTile& tile) const {
    const std::vector<std::uint32_t> frames = pairs_for_scatter(tile.lane.frames);
    if (frames.empty())
        return;
    const Timed timed("peaks: levels");
    std::vector<float> factors;
    for (const SpectrumLevels& own : tile.levels) // there is one stream
        for (const std::uint32_t frame : frames)
            for (const float level : own.levels(tile.spectrum_in(frame)))
                factors.push_back(1 / level);
    tile.scatter = channel_scatter(rules_, tile.held, tile.held.hold(frames) / 2, factors);
    for (std::size_t part = 0; part < parts_.count() && !tile.scatter.empty(); ++part) {
        const std::span<const float> own = parts_.part(std::span(tile.scatter), part);
        std::vector<float> values(own.begin(), own.end());
        const float high = value_at_rank(values, 3 * values.size() / 4);
        tile.sums.worth[part] /= high * high;
    }
}

bool LaneScanner::find_spikes(LaneScan& scan, LaneTile& tile) const {
    const std::span<const float> sums = tile.sums.sums;
    Limits limits = limits_from(sums, scan.spectra, scan.spectra, tile.scatter);
    bool may_hide_more = true;
    for (std::size_t round = 0; round < max_rounds && may_hide_more; ++round) {
        tile.weights = joined_weights(limits);
        std::vector<std::uint32_t> frames = suspects(tile, limits);
        if (tile.peak_weights && frames.size() > std::max(max_rows_, scan.spectra / 4) &&
            least_ratio(*tile.peak_weights, *tile.weights) < good_guess) {
            const Power power = tile.stage.power({tile.lane.frames, scan.spectra, *tile.weights, least_peak_});
            tile.peak_weights = tile.weights;
            tile.peaks.assign(power.peaks.begin(), power.peaks.end());
            frames = suspects(tile, limits);
        }
        if (!examine(scan, tile, frames, limits))
            return false;

        may_hide_more = false;
        for (std::size_t subband = 0; subband < limits.size(); ++subband)
            may_hide_more |= limits[subband].relax(sums.subspan(subband * subband_size_, subband_size_),
                                                   scan.totals.excess[subband]);
    }
    for (SpikeCrossing& crossing : scan.crossings) {
        const std::size_t subband = crossing.subband % limits.size();
        limits[subband].compare_with_tile(crossing, sums.subspan(subband * subband_size_), scan.totals.excess[subband]);
    }
    if (!scan.crossings.empty()) // the limits may have been relaxed
        tile.weights = joined_weights(limits);
    return true;
}

LaneScanner::Limits LaneScanner::limits_from(std::span<const float> sums, std::size_t spectra, std::size_t tile_spectra,
                                             std::span<const float> scatter) const {
    const Timed timed("peaks: baselines");
    Limits limits;
    for (std::size_t first = 0; first < row_size_; first += subband_size_)
        limits.emplace_back(rules_, sums.subspan(first, subband_size_), spectra, tile_spectra, scatter);
    return limits;
}

LaneScanner::Weights LaneScanner::guess_weights(SpectraStage& stage, const LoadedLane& lane) {
    if (const std::lock_guard lock(weights_mutex_); latest_weights_[lane.lane])
        return latest_weights_[lane.lane];
    if (lane.frames.size() <= pilot_spectra)
        return nullptr;
    const Power pilot = stage.power({std::span(lane.frames).first(pilot_spectra), pilot_spectra, {}});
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
std::vector<std::uint32_t> LaneScanner::suspects(const LaneTile& tile, const Limits& limits) const {
    if (!tile.peak_weights)
        return tile.lane.frames;
    std::vector<float> bounds; // [subband]
    for (const SpikeLimits& subband : limits)
        bounds.push_back(
            subband.limit() * rounding_margin *
            least_ratio(std::span(*tile.peak_weights).subspan(bounds.size() * subband_size_), subband.weights()));

    std::vector<std::uint32_t> frames;
    auto peak = tile.peaks.begin();
    for (std::size_t spectrum = 0; spectrum < tile.lane.frames.size(); ++spectrum) {
        bool suspect = false;
        std::size_t stream = 0;
        for (const float bound : bounds) {
            float sum = 0;
            for (std::size_t p = 0; p < rules_.polarizations; ++p, ++stream)
                sum += *peak++ / (tile.levels.empty() ? 1 : tile.levels[stream].least_spike_level(spectrum));
            suspect = suspect || !(sum < bound);
        }
        if (suspect)
            frames.push_back(tile.lane.frames[spectrum]);
    }
    return frames;
}

LaneScanner::SpikeLevels LaneScanner::spike_levels(const LaneTile& tile, std::span<const std::uint32_t> frames,
                                                   const Limits& limits) const {
    if (tile.levels.empty() || std::ranges::all_of(frames, [&](std::uint32_t frame) {
            return are_usual(tile.levels, tile.spectrum_in(frame));
        }))
        return {};
    const std::size_t polarizations = rules_.polarizations;
    const std::span<const HighestBin> highest = tile.held.highest_bins();
    SpikeLevels all{std::vector<float>(highest.size() * parts_.count(), 1)};
    all.shares = all.factors;
    for (std::size_t i = 0; i < highest.size(); ++i) {
        const std::size_t spectrum = tile.spectrum_in(frames[i / shape_.streams]);
        const std::size_t stream = i % shape_.streams;
        if (are_usual(std::span(tile.levels).subspan(stream - stream % polarizations, polarizations), spectrum))
            continue;
        const SpectrumLevels& own = tile.levels[stream];
        const std::span<const float> sums = std::span(tile.sums.sums).subspan(stream * rules_.bins);
        const std::vector<float> levels = own.spike_levels(
            spectrum, limits[stream / polarizations].strongest(highest[i], sums, stream % polarizations));
        for (std::size_t part = 0; part < levels.size(); ++part) {
            const float weight = own.weights(spectrum)[part];
            all.factors[i * levels.size() + part] = 1 / levels[part];
            all.shares[i * levels.size() + part] = weight > 0 ? levels[part] / own.levels(spectrum)[part] * weight : 0;
        }
    }
    return all;
}

void LaneScanner::judge(LaneScan& scan, const LaneTile& tile, std::span<const std::uint32_t> frames,
                        std::span<const Excerpt> excerpts, const SpikeLevels& levels, Limits& limits) const {
    const std::size_t bins = rules_.bins;
    std::vector<float> levelled(levels.factors.empty() ? 0 : subband_size_);
    tile.held.fetch(excerpts, [&](const Excerpt& excerpt, std::span<const float> fetched) {
        const auto own = [&, size = rules_.polarizations * parts_.count()](std::span<const float> all) {
            return all.empty() ? all : all.subspan((excerpt.spectrum * limits.size() + excerpt.subband) * size, size);
        };
        const auto crossings_in = [&](std::span<const float> powers, std::span<const IndexRange> known) {
            for (std::size_t p = 0; p * bins < levelled.size(); ++p)
                parts_.scale(powers.subspan(p * bins), known, own(levels.factors).subspan(p * parts_.count()),
                             std::span(levelled).subspan(p * bins));
            return limits[excerpt.subband].find_crossings(
                {levelled.empty() ? powers : levelled, known, own(levels.shares)}, scan.totals.excess[excerpt.subband]);
        };
        std::optional<std::vector<SpikeCrossing>> crossings = crossings_in(fetched, excerpt.bins);
        if (!crossings)
            crossings = crossings_in(
                tile.held.spectrum(excerpt.spectrum).subspan(excerpt.subband * subband_size_, subband_size_),
                std::array{IndexRange{0, bins}});
        for (SpikeCrossing& crossing : crossings.value()) {
            crossing.subband = tile.lane.lane * limits.size() + excerpt.subband;
            crossing.spectrum = tile.lane.spectrum_of(frames[excerpt.spectrum]);
            scan.crossings.push_back(crossing);
        }
    });
}

bool LaneScanner::examine(LaneScan& scan, const LaneTile& tile, std::span<const std::uint32_t> frames,
                          Limits& limits) const {
    scan.crossings.clear();
    scan.totals.excess.assign(limits.size(), {});
    if (frames.empty())
        return true;
    const Timed timed("peaks: examining spikes");
    std::vector<float> of_subbands(limits.size());
    std::ranges::transform(limits, of_subbands.begin(), &SpikeLimits::limit);
    tile.held.set_limits(*tile.weights, of_subbands);
    std::vector<float> usual; // [stream][part]
    for (std::size_t count = 0; !frames.empty(); frames = frames.subspan(count)) {
        const std::span<const std::uint32_t> batch = frames.first(count = tile.held.hold(frames));
        const SpikeLevels levels = spike_levels(tile, batch, limits);
        const std::vector<Excerpt> excerpts = excerpts_around(
            shape_, tile.held.crossed_chunks(levels.factors, rounding_margin), SpikeLimits::excerpt_reach);
        if (!tile.is_measured && !excerpts.empty()) {
            if (usual.empty())
                parts_.add_amplitudes(scan.sums, usual);
            const std::span<const float> amplitudes = tile.held.amplitudes();
            const std::size_t size = rules_.polarizations * parts_.count();
            if (std::ranges::any_of(excerpts, [&](const Excerpt& own) {
                    return looks_loud(rules_,
                                      amplitudes.subspan(own.spectrum * usual.size() + own.subband * size, size),
                                      std::span(usual).subspan(own.subband * size), scan.spectra);
                }))
                return false;
        }
        judge(scan, tile, batch, excerpts, levels, limits);
    }
    // The sums are the weighted mean times the number of spectra.
    for (std::size_t stream = 0; stream < tile.levels.size(); ++stream)
        if (std::vector<float>& excess = scan.totals.excess[stream / rules_.polarizations].power; !excess.empty())
            for (std::size_t part = 0; part < parts_.count(); ++part)
                for (float& power :
                     parts_.part(std::span(excess).subspan(stream % rules_.polarizations * rules_.bins), part))
                    power *=
                        static_cast<float>(scan.spectra) / std::max(tile.levels[stream].total_weights()[part], 1e-9F);
    return true;
}

} // namespace ozma::peaks
