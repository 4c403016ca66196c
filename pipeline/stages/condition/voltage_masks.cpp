#include "pipeline/stages/condition/voltage_masks.hpp"

#include "pipeline/core/dispersion.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/condition/bursts.hpp"
#include "pipeline/stages/condition/steps.hpp"
#include "pipeline/stages/noise/baseline.hpp"
#include "pipeline/stages/noise/blocks.hpp"

#include <bit>
#include <numeric>

namespace ozma::dispersed {
namespace {

// A stream's factors, which are made when they are first changed.
std::span<float> factors_of(PackedVoltages& voltages, std::size_t stream) {
    voltages.streams[stream].factors.resize(voltages.samples / run_samples, 1);
    return voltages.streams[stream].factors;
}

// The streams' powers against time, in `parts` of each channel.
struct PowerColumns {
    std::size_t parts = 1;
    std::size_t runs = 1; // in a column
    std::size_t count = 0;
    std::vector<float> all{}; // [stream][part][column]; NaN where it is blank

    [[nodiscard]] std::span<float> of(std::size_t stream, std::size_t part) {
        return std::span(all).subspan((stream * parts + part) * count, count);
    }
};

PowerColumns measure_columns(VoltageMeter& meter, const PackedVoltages& voltages, std::size_t parts, std::size_t runs) {
    PowerColumns columns{parts, runs, voltages.samples / (runs * run_samples)};
    const std::size_t segment = parts > 1 ? parts : run_samples;
    const std::size_t column_segments = runs * run_samples / segment;
    columns.all = meter
                      .measure(voltages, {segment, parts, column_segments, columns.count * column_segments},
                               all_streams(voltages))
                      .sums;
    check_finite(std::reduce(columns.all.begin(), columns.all.end(), 0.0));
    for (std::size_t stream = 0; stream < voltages.streams.size(); ++stream) {
        const std::vector<float>& factors = voltages.streams[stream].factors;
        for (std::size_t run = 0; run < std::min(factors.size(), columns.count * runs); ++run)
            for (std::size_t part = 0; part < parts && factors[run] == 0; ++part)
                columns.of(stream, part)[run / runs] = std::numeric_limits<float>::quiet_NaN();
    }
    return columns;
}

void add_cells(Strip& strip, std::span<const float> powers, double gamma_shape, const MedianLevel& estimate) {
    std::vector<float> some = sample_of_cells(powers);
    const double level = some.empty() ? 0 : estimate.level(some);
    if (!(level > 0))
        return;
    strip.gamma_shape += gamma_shape;
    const auto gain = static_cast<float>(gamma_shape / level);
    for (std::size_t i = 0; i < powers.size(); ++i)
        strip.cells[i] += gain * powers[i];
}

Spectrogram spectrogram_of(PowerColumns& columns, const Band& band) {
    const std::size_t channels = band.channels.size();
    const std::size_t groups = std::min(channels, max_strips);
    const double column_samples = to_double(columns.runs * run_samples);
    const double gamma_shape = column_samples / to_double(columns.parts);
    const MedianLevel estimate(gamma_shape);
    Spectrogram result{{}, columns.runs * run_samples};
    for (std::size_t group = 0; group < groups; ++group) {
        const IndexRange own{channels * group / groups, channels * (group + 1) / groups};
        const Channel& middle = band.channels[(own.first + own.end) / 2];
        for (std::size_t part = 0; part < columns.parts; ++part) {
            const double hz = middle.hz_at(columns.parts > 1 ? band.fraction_at(part, columns.parts) : 0.5);
            result.strips.push_back(
                {own, delay_s(hz) / band.sample_s / column_samples, 0, std::vector<float>(columns.count)});
            for (std::size_t stream = own.first * band.polarizations; stream < own.end * band.polarizations; ++stream)
                add_cells(result.strips.back(), columns.of(stream, part), gamma_shape, estimate);
        }
    }
    result.arrange();
    return result;
}

// Scales each stretch of a stream to the same power, in its columns and its factors.
void even_out(std::size_t stream, std::span<const IndexRange> stretches, PowerColumns& columns,
              std::span<float> factors) {
    for (const IndexRange& stretch : stretches) {
        const auto own = [&](std::size_t part) {
            return columns.of(stream, part).subspan(stretch.first, stretch.size());
        };
        std::vector<float> powers(stretch.size());
        for (std::size_t part = 0; part < columns.parts; ++part)
            std::ranges::transform(powers, own(part), powers.begin(), std::plus{});
        std::erase_if(powers, [](float power) { return std::isnan(power); });
        const float power = clipped_moments(powers).mean;
        if (!(power > 0))
            continue;
        for (std::size_t part = 0; part < columns.parts; ++part)
            for (float& value : own(part))
                value /= power;
        const std::size_t end = stretch.end < columns.count ? stretch.end * columns.runs : factors.size();
        for (float& factor : factors.first(end).subspan(stretch.first * columns.runs))
            factor /= std::sqrt(power);
    }
}

// A spectrogram that is fine in both time and frequency has a cell for each sample. Two with a sixteenth of that show
// whether it is needed: one of whole channels, and one of long columns. A burst of 10 sigma still stands out in one of
// them.
bool is_plainly_quiet(VoltageMeter& meter, const Band& band, const PackedVoltages& voltages, std::size_t runs) {
    static constexpr double quiet_sigma = 6;
    const std::size_t parts = strip_parts(band);
    if (4 * runs > parts)
        return false;
    for (PowerColumns columns :
         {measure_columns(meter, voltages, 1, runs), measure_columns(meter, voltages, parts, parts)}) {
        Spectrogram spectrogram = spectrogram_of(columns, band);
        spectrogram.strips.push_back(spectrogram.sum());
        if (std::ranges::any_of(spectrogram.strips,
                                [](const Strip& strip) { return strip.may_exceed(quiet_sigma) != 0; }))
            return false;
    }
    return true;
}

} // namespace

std::size_t strip_parts(const Band& band) {
    return std::bit_floor(std::max<std::size_t>(run_samples / band.channels.size(), 1));
}

// Columns stay short, since a sweep shows only if it takes several.
std::size_t column_runs(const DmPlan& plan) {
    return plan.band.channels.size() == 1 ? 1 : std::clamp<std::size_t>(plan.octaves.front().bin / run_samples, 1, 16);
}

void level_and_mask(const DmPlan& plan, VoltageMeter& meter, Chunk& chunk) {
    const Band& band = plan.band;
    PackedVoltages& voltages = chunk.voltages;
    const std::size_t runs = column_runs(plan);
    if (is_plainly_quiet(meter, band, voltages, runs))
        return;
    PowerColumns columns = measure_columns(meter, voltages, strip_parts(band), runs);
    Spectrogram spectrogram = spectrogram_of(columns, band);
    if (const std::vector<IndexRange> stretches = cut_at_steps(spectrogram, plan).steady; stretches.size() > 1) {
        chunk.detrended = true;
        for (std::size_t stream = 0; stream < band.streams(); ++stream)
            even_out(stream, stretches, columns, factors_of(voltages, stream));
        spectrogram = spectrogram_of(columns, band);
    }
    if (!plan.masks)
        return;
    const Bursts bursts = find_bursts(spectrogram, plan);
    bursts.note(runs * run_samples, voltages.own_first, band, chunk);
    for (const Mask& mask : bursts.masks)
        for (std::size_t stream = mask.channels.first * band.polarizations;
             stream < mask.channels.end * band.polarizations; ++stream)
            std::ranges::fill(
                factors_of(voltages, stream).subspan(mask.columns.first * runs, mask.columns.size() * runs), 0.0F);
}

} // namespace ozma::dispersed
