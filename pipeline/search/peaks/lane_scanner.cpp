#include "pipeline/search/peaks/lane_scanner.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/search/peaks/channel_scatter.hpp"

#include <algorithm>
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

OZMA_VECTORIZED void add_scaled(std::span<const float> powers, float factor, float* __restrict sums) {
    for (std::size_t k = 0; k < powers.size(); ++k)
        sums[k] += factor * powers[k];
}

} // namespace

LaneScanner::LaneScanner(const PeakRules& rules, const SpectraSpec& spec, const Waterfall& waterfall, std::size_t lanes)
    : rules_(rules), parts_(rules.bins), subband_size_(rules.polarizations * rules.bins), row_size_(spec.row_size()),
      max_rows_(spec.max_rows), is_stored_(spec.is_stored), least_peak_(is_stored_ ? 0 : peak_floor(rules.bins)),
      waterfall_(waterfall), latest_weights_(lanes) {}

LaneScan LaneScanner::scan(SpectraStage& stage, const LoadedLane& lane) {
    const std::size_t spectra = lane.frames.size();
    LaneScan scan{{.lane = lane.lane, .spectra = spectra}};
    if (spectra == 0)
        return scan;

    const Weights guess = guess_weights(stage, lane);
    const std::size_t row_frames = std::bit_ceil(fft::divide_up(spectra, std::min(wanted_rows, max_rows_)));
    const PowerRequest request{lane.frames, std::min<std::uint64_t>({waterfall_.row_spectra(), row_frames, spectra}),
                               *guess, least_peak_};
    const Power power = stage.power(request);
    scan.add_rows(lane, request, power.rows, subband_size_, waterfall_);
    check_finite(std::reduce(scan.sums.begin(), scan.sums.end(), 0.0));
    LaneTile tile{
        stage, lane, guess, {power.peaks.begin(), power.peaks.end()}, TileSums::of_equal(rules_, scan.sums, spectra)};
    // Stored spectra may be so precise that no quick test would do.
    if (rules_.spike_log_chance &&
        (is_stored_ || rows_look_uneven(rules_, request, power.rows) || !find_spikes(scan, tile))) {
        level_spectra(tile);
        if (is_stored_)
            measure_channel_scatter(tile);
        find_spikes(scan, tile);
    }
    scan.weighted = weigh_tile(rules_, std::move(tile.sums), spectra, scan.excess);
    return scan;
}

template <typename Take>
bool LaneScanner::fetch(const LaneTile& tile, std::span<const std::uint32_t> frames, Take take) const {
    const std::vector<std::uint32_t>& all = tile.lane.frames;
    for (std::size_t first = 0; first < frames.size(); first += max_rows_) {
        const std::span<const std::uint32_t> some = frames.subspan(first, std::min(max_rows_, frames.size() - first));
        const std::span<const float> rows = tile.stage.power({some, 1, {}}).rows;
        for (std::size_t i = 0; i < some.size(); ++i)
            if (!take(static_cast<std::size_t>(std::ranges::lower_bound(all, some[i]) - all.begin()),
                      rows.subspan(i * row_size_, row_size_)))
                return false;
    }
    return true;
}

void LaneScanner::level_spectra(LaneTile& tile) const {
    const std::size_t bins = rules_.bins;
    const std::size_t streams = row_size_ / bins;
    const std::vector<std::uint32_t>& frames = tile.lane.frames;
    const Timed timed("peaks: levels");
    const std::span<const float> all =
        tile.stage.power({.frames = frames, .weights = {}, .parts = parts_.count()}).rows;
    for (std::size_t stream = 0; stream < streams; ++stream) {
        std::vector<float> own;
        for (std::size_t first = stream * parts_.count(); first < all.size(); first += streams * parts_.count())
            own.insert(own.end(), &all[first], all.data() + first + parts_.count());
        tile.levels.emplace_back(rules_, std::move(own));
    }
    tile.is_measured = true;

    std::vector<std::uint32_t> usual;
    std::vector<std::uint32_t> unusual;
    for (std::size_t spectrum = 0; spectrum < frames.size(); ++spectrum)
        (std::ranges::all_of(tile.levels, [&](const SpectrumLevels& own) { return own.is_usual(spectrum); }) ? usual
                                                                                                             : unusual)
            .push_back(frames[spectrum]);
    if (unusual.empty()) {
        tile.levels.clear();
        return;
    }

    tile.sums = {std::vector<float>(row_size_)};
    const std::span<float> sums = tile.sums.sums;
    if (!usual.empty())
        std::ranges::copy(tile.stage.power({usual, usual.size(), {}}).rows, sums.begin());
    fetch(tile, unusual, [&](std::size_t spectrum, std::span<const float> powers) {
        for (std::size_t stream = 0; stream < streams; ++stream)
            for (std::size_t part = 0; part < parts_.count(); ++part) {
                const SpectrumLevels& own = tile.levels[stream];
                add_scaled(parts_.part(powers.subspan(stream * bins), part),
                           own.weights(spectrum)[part] / own.levels(spectrum)[part],
                           parts_.part(sums.subspan(stream * bins), part).data());
            }
        return true;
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
    ChannelScatter meter(rules_);
    std::vector<float> powers;
    fetch(tile, ChannelScatter::sample_of(tile.lane.frames), [&](std::size_t spectrum, std::span<const float> raw) {
        powers.assign(raw.size(), 0);
        for (std::size_t part = 0; part < parts_.count(); ++part)
            add_scaled(parts_.part(raw, part), tile.levels.empty() ? 1 : 1 / tile.levels[0].levels(spectrum)[part],
                       parts_.part(std::span(powers), part).data());
        meter.add(powers);
        return true;
    });
    tile.scatter = meter.over_usual();
    for (std::size_t part = 0; part < parts_.count() && !tile.scatter.empty(); ++part) {
        const std::span<const float> own = parts_.part(std::span(tile.scatter), part);
        std::vector<float> values(own.begin(), own.end());
        const float high = value_at_rank(values, 3 * values.size() / 4);
        tile.sums.worth[part] /= high * high;
    }
}

bool LaneScanner::find_spikes(LaneScan& scan, LaneTile& tile) {
    const std::span<const float> sums = tile.sums.sums;
    Limits limits = limits_from(sums, scan.spectra, scan.spectra, tile.scatter);
    bool may_hide_more = true;
    for (std::size_t round = 0; round < max_rounds && may_hide_more; ++round) {
        const Weights weights = joined_weights(limits);
        std::vector<std::uint32_t> frames = suspects(tile, limits);
        if (frames.size() > std::max(max_rows_, scan.spectra / 4) &&
            least_ratio(*tile.peak_weights, *weights) < good_guess) {
            const Power power = tile.stage.power({tile.lane.frames, scan.spectra, *weights, least_peak_});
            tile.peak_weights = weights;
            tile.peaks.assign(power.peaks.begin(), power.peaks.end());
            frames = suspects(tile, limits);
        }
        if (!examine(scan, tile, frames, limits))
            return false;

        may_hide_more = false;
        for (std::size_t subband = 0; subband < limits.size(); ++subband)
            may_hide_more |=
                limits[subband].relax(sums.subspan(subband * subband_size_, subband_size_), scan.excess[subband]);
    }
    for (SpikeCrossing& crossing : scan.crossings) {
        const std::size_t subband = crossing.subband % limits.size();
        limits[subband].compare_with_tile(crossing, sums.subspan(subband * subband_size_), scan.excess[subband]);
    }
    const Weights weights = joined_weights(limits);
    const std::lock_guard lock(weights_mutex_);
    latest_weights_[tile.lane.lane] = weights;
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
        return std::make_shared<const std::vector<float>>(row_size_);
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

// Empty if the spectrum is a usual one.
LaneScanner::LevelledSpectrum LaneScanner::levelled(const LaneTile& tile, std::size_t spectrum, std::size_t subband,
                                                    std::span<const float> powers, const SpikeLimits& limits) const {
    if (tile.levels.empty())
        return {};
    const auto streams = std::span(tile.levels).subspan(subband * rules_.polarizations, rules_.polarizations);
    if (std::ranges::all_of(streams, [&](const SpectrumLevels& own) { return own.is_usual(spectrum); }))
        return {};
    LevelledSpectrum result{std::vector<float>(powers.size())};
    for (std::size_t p = 0; p < streams.size(); ++p) {
        const SpectrumLevels& own = streams[p];
        const std::span<const float> raw = powers.subspan(p * rules_.bins, rules_.bins);

        const std::vector<float> levels = own.spike_levels(
            spectrum,
            limits.strongest(raw, std::span(tile.sums.sums).subspan(subband * subband_size_ + p * rules_.bins), p));
        for (std::size_t part = 0; part < levels.size(); ++part) {
            const float weight = own.weights(spectrum)[part];
            add_scaled(parts_.part(raw, part), 1 / levels[part],
                       parts_.part(std::span(result.powers).subspan(p * rules_.bins), part).data());
            result.shares.push_back(weight > 0 ? levels[part] / own.levels(spectrum)[part] * weight : 0);
        }
    }
    return result;
}

bool LaneScanner::examine(LaneScan& scan, const LaneTile& tile, std::span<const std::uint32_t> frames,
                          Limits& limits) const {
    const Timed timed("peaks: examining spikes");
    std::vector<float> usual; // [stream][part]
    if (!tile.is_measured && !frames.empty())
        parts_.add_amplitudes(scan.sums, usual);
    scan.crossings.clear();
    scan.excess.assign(limits.size(), {});
    const bool is_even = fetch(tile, frames, [&](std::size_t spectrum, std::span<const float> row) {
        for (std::size_t subband = 0; subband < limits.size(); ++subband) {
            const std::span<const float> raw = row.subspan(subband * subband_size_, subband_size_);
            const LevelledSpectrum own = levelled(tile, spectrum, subband, raw, limits[subband]);
            const std::span<const float> powers = own.powers.empty() ? raw : own.powers;
            std::optional<std::vector<SpikeCrossing>> crossings =
                limits[subband].find_crossings(powers, own.shares, scan.excess[subband]);
            if (!crossings)
                continue;
            if (!tile.is_measured &&
                looks_loud(rules_, raw, std::span(usual).subspan(subband * rules_.polarizations * parts_.count()),
                           scan.spectra))
                return false;
            for (SpikeCrossing& crossing : *crossings) {
                crossing.subband = tile.lane.lane * limits.size() + subband;
                crossing.spectrum = tile.lane.spectrum_of(tile.lane.frames[spectrum]);
                scan.crossings.push_back(crossing);
            }
        }
        return true;
    });
    // The sums are the weighted mean times the number of spectra.
    for (std::size_t stream = 0; stream < tile.levels.size(); ++stream)
        if (std::vector<float>& excess = scan.excess[stream / rules_.polarizations].power; !excess.empty())
            for (std::size_t part = 0; part < parts_.count(); ++part)
                for (float& power :
                     parts_.part(std::span(excess).subspan(stream % rules_.polarizations * rules_.bins), part))
                    power *=
                        static_cast<float>(scan.spectra) / std::max(tile.levels[stream].total_weights()[part], 1e-9F);
    return is_even;
}

} // namespace ozma::peaks
