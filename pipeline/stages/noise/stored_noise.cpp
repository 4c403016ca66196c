#include "pipeline/stages/noise/stored_noise.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/noise/blocks.hpp"

#include <numeric>
#include <random>

namespace ozma {
namespace {

constexpr float missing = std::numeric_limits<float>::quiet_NaN();
constexpr std::size_t block_bins = 64;
constexpr std::size_t fewest_values = 64;
constexpr double least_shape = 0.5;
constexpr double gaussian_shape = 2500; // as good as Gaussian, and still far from a float's rounding
constexpr double most_shape = 1e8;

// Some neighbouring bins over some consecutive spectra, [spectrum][bin].
struct NoiseBlock {
    std::size_t bins;
    std::size_t patch; // blocks of one patch have the same spectra
    std::vector<float> values;

    [[nodiscard]] std::size_t rows() const { return values.size() / bins; }
    std::span<float> row(std::size_t index) { return std::span(values).subspan(index * bins, bins); }
};

std::vector<NoiseBlock> sample_blocks(const Recording& recording, const Axes& axes) {
    constexpr std::size_t most_patches = 8;
    constexpr std::size_t patch_values = 65536;
    constexpr std::size_t most_read_values = std::size_t{1} << 22;
    const std::size_t bins = axes.bins();
    const std::size_t rows = std::min<std::uint64_t>(
        std::clamp<std::size_t>(most_read_values / bins, 1, std::max<std::size_t>(32, patch_values / bins)),
        axes.spectra());
    const std::uint64_t times = axes.spectra() / rows;
    const std::size_t patches = std::min<std::uint64_t>(most_patches, times * axes.lanes().size());
    const std::size_t width = bins / fft::divide_up(bins, block_bins); // so that blocks can cover a narrow band
    const std::size_t count = std::clamp<std::size_t>(patch_values / (rows * width), 1, bins / width);

    std::vector<NoiseBlock> blocks;
    std::vector<float> patch(rows * bins);
    for (std::size_t i = 0; i < patches; ++i) {
        const std::uint64_t place = times * axes.lanes().size() * i / patches;
        const std::uint64_t first = axes.runs().front().first_sample + place % times * rows;
        static_cast<void>(recording.read({recording.info.group_bytes(first),
                                          {axes.lanes()[place / times].channel_group},
                                          {std::as_writable_bytes(std::span(patch))}}));
        for (std::size_t j = 0; j < count; ++j) {
            NoiseBlock& block = blocks.emplace_back(NoiseBlock{width, i, {}});
            for (std::size_t row = 0; row < rows; ++row)
                for (const float value : std::span(patch).subspan(row * bins + bins / width * j / count * width, width))
                    block.values.push_back(std::isfinite(value) ? value : missing);
        }
    }
    return blocks;
}

std::vector<float> present(std::span<const float> values, std::size_t step = 1) {
    std::vector<float> kept;
    for (std::size_t i = 0; i < values.size(); i += step)
        if (!std::isnan(values[i]))
            kept.push_back(values[i]);
    return kept;
}

std::vector<float> pooled(const std::vector<NoiseBlock>& blocks) {
    std::vector<float> all;
    for (const NoiseBlock& block : blocks)
        all.insert(all.end(), block.values.begin(), block.values.end());
    return present(all);
}

// A distribution's median, and the points that are one and two standard deviations from it in a Gaussian.
struct Quantiles {
    std::array<double, 5> at{};

    template <typename Quantile>
    static Quantiles from(Quantile quantile) {
        return {{quantile(0.02275), quantile(0.15866), quantile(0.5), quantile(0.84134), quantile(0.97725)}};
    }
    static Quantiles of_gamma(double gamma_shape) {
        return from([&](double fraction) { return gamma_quantile(gamma_shape, fraction); });
    }
    static Quantiles of(std::vector<float> values) {
        return from([&](double fraction) {
            return to_double(value_at_rank(values, static_cast<std::size_t>(fraction * to_double(values.size()))));
        });
    }

    [[nodiscard]] double middle() const { return at[2]; }
    [[nodiscard]] double width() const { return (at[3] - at[1]) / 2 / middle(); }
    [[nodiscard]] double upper_width() const { return (at[4] - middle()) / 2 / middle(); }
    [[nodiscard]] double skew() const { return (at[4] - middle()) / (middle() - at[0]); }
};

// Finds by bisection the gamma shape at which `measure` has `value`. Every measure falls as the shape grows.
double shape_with(double (Quantiles::*measure)() const, double value, double most) {
    double low = least_shape;
    double high = most;
    for (int step = 0; step < 24; ++step) {
        const double gamma_shape = std::sqrt(low * high);
        ((Quantiles::of_gamma(gamma_shape).*measure)() > value ? low : high) = gamma_shape;
    }
    return low;
}

// Divides each value by the median of its block or its bin, and appends the medians to `levels`. Values become missing
// where they never change or their median is not positive.
std::vector<NoiseBlock> over_level(std::vector<NoiseBlock> blocks, bool by_bin, std::vector<float>& levels) {
    for (NoiseBlock& block : blocks) {
        const std::size_t step = by_bin ? block.bins : 1;
        for (std::size_t first = 0; first < step; ++first) {
            std::vector<float> values = present(std::span(block.values).subspan(first), step);
            const bool varies = !values.empty() && std::ranges::min(values) < std::ranges::max(values);
            const float level = varies ? median(values) : 0;
            if (level > 0)
                levels.push_back(level);
            for (std::size_t i = first; i < block.values.size(); i += step)
                block.values[i] = level > 0 ? std::min(block.values[i] / level, 1e30F) : missing;
        }
    }
    return blocks;
}

// Makes bright signals missing, with their flanks. In a narrow file, one signal may hold more values than quantiles can
// ignore. Even single powers seldom rise so far that this changes their quantiles.
void take_out_signals(std::span<float> values) {
    constexpr std::size_t fewest = 16;
    constexpr float lone_scatters = 20;
    constexpr float paired_scatters = 7;
    const ClippedMoments noise = values.size() >= fewest ? clipped_moments(values) : ClippedMoments{};
    const auto exceeds = [&](std::size_t i, float scatters) {
        return i < values.size() && values[i] > noise.mean + scatters * noise.scatter;
    };
    for (std::size_t i = 0; i < values.size() && noise.scatter > 0; ++i)
        if (exceeds(i, lone_scatters) || (exceeds(i, paired_scatters) && exceeds(i + 1, paired_scatters))) {
            for (std::size_t before = i - 1; exceeds(before, 1); --before)
                values[before] = missing;
            for (; exceeds(i, 1); ++i)
                values[i] = missing;
        }
}

// Divides each spectrum of a block by its gain, so that loud spectra and steps in gain do not count as scatter. A gain
// is the median over the neighbouring blocks too, unless the block's own differs significantly from that.
void take_out_gains(std::vector<NoiseBlock>& blocks) {
    constexpr std::size_t shared_blocks = 16;
    for (std::size_t first = 0, end = 0; first < blocks.size() && blocks[first].bins >= block_bins / 2; first = end) {
        for (end = first;
             end < std::min(first + shared_blocks, blocks.size()) && blocks[end].patch == blocks[first].patch;)
            ++end;
        const std::span<NoiseBlock> group = std::span(blocks).first(end).subspan(first);
        std::vector<float> levels; // [block]
        for (const NoiseBlock& block : group) {
            std::vector<float> values = present(block.values);
            levels.push_back(values.empty() ? 0 : median(values));
        }
        for (std::size_t row = 0; row < group.front().rows(); ++row) {
            std::vector<float> ratios;
            for (std::size_t i = 0; i < group.size(); ++i)
                for (const float value : levels[i] > 0 ? present(group[i].row(row)) : std::vector<float>())
                    ratios.push_back(value / levels[i]);
            const float shared = ratios.size() < block_bins / 2 ? 1 : median(ratios);
            for (std::size_t i = 0; i < group.size(); ++i) {
                const ClippedMoments own = clipped_moments(group[i].row(row));
                const bool differs = std::abs(own.mean - shared * levels[i]) > own.scatter && own.scatter > 0;
                if (const float gain = differs ? own.mean / levels[i] : shared; gain > 0 && std::isfinite(gain))
                    for (float& value : group[i].row(row))
                        value /= gain;
            }
        }
    }
}

// Some neighbouring bins of a block in some consecutive spectra.
struct BlockPart {
    NoiseBlock& block;
    IndexRange rows;
    IndexRange bins;

    template <typename Visit>
    void for_each_row(Visit visit) const {
        for (std::size_t row = rows.first; row < rows.end; ++row)
            visit(block.row(row).subspan(bins.first, bins.size()));
    }
};

struct PartScatter {
    BlockPart part;
    Estimate log;      // of the scatter over the mean
    float stray_share; // of the values, which lie too far out to count in that
    float values;
};

std::optional<PartScatter> scatter_of(const BlockPart& part) {
    std::vector<float> values;
    part.for_each_row([&](std::span<float> row) { values.insert(values.end(), row.begin(), row.end()); });
    const ClippedMoments moments = clipped_moments(values);
    if (!(moments.scatter > 0 && moments.mean > 0))
        return std::nullopt;
    const Estimate log = log_scatter(moments, {});
    const auto count =
        static_cast<float>(std::ranges::count_if(values, [](float value) { return !std::isnan(value); }));
    return PartScatter{part, {log.value - std::log(moments.mean), log.error}, 1 - moments.count / count, count};
}

// Cuts the blocks into parts of about so many spectra and bins, and makes the values missing in those that scatter
// unlike most, or that have a second level. A mixture has tails that no gamma distribution fits.
void drop_unusual_parts(std::vector<NoiseBlock>& blocks, std::size_t rows, std::size_t bins) {
    constexpr float allowed_log = 0.1F; // beyond what chance gives
    constexpr float allowed_share = 0.03F;
    std::vector<PartScatter> parts;
    for (NoiseBlock& block : blocks)
        for (std::size_t row = 0; row < block.rows(); row += rows)
            for (std::size_t i = 0, count = std::max<std::size_t>(block.bins / bins, 1); i < count; ++i)
                if (const auto own =
                        scatter_of({block, {row, row + rows}, {i * block.bins / count, (i + 1) * block.bins / count}}))
                    parts.push_back(*own);
    const auto usual = [&](auto measure) {
        std::vector<float> all(parts.size());
        std::ranges::transform(parts, all.begin(), measure);
        return all.empty() ? 0 : value_at_rank(all, all.size() / 2);
    };
    const float usual_log = usual([](const PartScatter& own) { return own.log.value; });
    const float usual_share = usual(&PartScatter::stray_share);
    for (const PartScatter& own : parts)
        if (std::abs(own.log.value - usual_log) > allowed_log + 4.5F * own.log.error ||
            own.stray_share - usual_share > allowed_share + 1.5F / std::sqrt(own.values))
            own.part.for_each_row([](std::span<float> row) { std::ranges::fill(row, missing); });
}

// A narrow band has too few blocks to show which is usual, so it takes narrower parts of it too.
void drop_unusual_bins(std::vector<NoiseBlock>& blocks) {
    constexpr std::size_t enough_values = 256; // to know a scatter to 5%
    const std::size_t rows = blocks.front().rows();
    if (const std::size_t bins = fft::divide_up(enough_values, rows); bins < blocks.front().bins)
        drop_unusual_parts(blocks, rows, bins);
}

void keep_usual_scatter(std::vector<NoiseBlock>& ratios) {
    drop_unusual_bins(ratios);
    drop_unusual_parts(ratios, ratios.front().rows(), block_bins);
    drop_unusual_parts(ratios, 1, block_bins);
}

// How many bins are worth one independent value. A window or a filter bank correlates near neighbours. Whatever distant
// bins share is a change of gain, and is not counted.
double bins_per_value_of(const std::vector<NoiseBlock>& ratios, const Quantiles& spread) {
    const auto scatter = [&](std::size_t lag) {
        double sum = 0;
        double count = 1e-30;
        for (const NoiseBlock& block : ratios)
            for (std::size_t i = 0; i < block.values.size(); ++i)
                if (i % block.bins >= lag && !std::isnan(block.values[i] + block.values[i - lag])) {
                    sum += std::pow(std::clamp<double>(block.values[i], spread.at[0], spread.at[4]) -
                                        std::clamp<double>(block.values[i - lag], spread.at[0], spread.at[4]),
                                    2);
                    count += 1;
                }
        return sum / count;
    };
    const double far = scatter(6);
    const double nearest = far > 0 ? 1 - scatter(1) / far : 0;
    return nearest > 0.1 ? 1 + 2 * (nearest + std::max(0.0, 1 - scatter(2) / far)) : 1;
}

// Fits a gamma distribution, with an offset if needed. `count_size` is the step between integers, or 0 for floats.
StoredNoise fit(std::vector<NoiseBlock> blocks, double count_size) {
    std::minstd_rand random;
    for (NoiseBlock& block : blocks)
        for (float& value : block.values) // dither, or the quantiles would move in whole steps
            value += static_cast<float>(count_size * (to_double(random()) / to_double(std::minstd_rand::max()) - 0.5));
    for (NoiseBlock& block : blocks)
        for (std::size_t row = 0; row < block.rows(); ++row)
            take_out_signals(block.row(row));
    std::vector<float> values = pooled(blocks);
    if (values.size() < fewest_values)
        return {};

    // Negative values mean that a baseline was subtracted, so a provisional one is added back.
    const Quantiles raw = Quantiles::of(values);
    const bool signed_values = to_double(std::ranges::count_if(values, [](float value) { return value < 0; })) >
                               1e-3 * to_double(values.size());
    const double lift = signed_values ? 10 * (raw.at[4] - raw.at[0]) - raw.at[0] : 0;
    for (NoiseBlock& block : blocks)
        for (float& value : block.values)
            value = static_cast<float>(value + lift);

    drop_unusual_bins(blocks); // a part of the band with a gain of its own would bias the others'
    take_out_gains(blocks);
    std::vector<float> levels;
    std::vector<NoiseBlock> ratios = over_level(blocks, false, levels);
    keep_usual_scatter(ratios);
    values = pooled(ratios);
    if (values.size() < fewest_values)
        return {};
    Quantiles spread = Quantiles::of(values);
    // A fixed pattern of gains is not noise. If dividing by each bin's own median narrows the spread, use that.
    if (std::vector<float> bin_levels; blocks.front().values.size() >= 16 * blocks.front().bins) {
        std::vector<NoiseBlock> by_bin = over_level(blocks, true, bin_levels);
        keep_usual_scatter(by_bin);
        if (const std::vector<float> own = pooled(by_bin);
            own.size() > values.size() / 4 && Quantiles::of(own).width() < 0.9 * spread.width()) {
            spread = Quantiles::of(own);
            ratios = std::move(by_bin);
        }
    }

    // Each estimate is biased towards more noise by about its standard error, to keep false alarms down.
    StoredNoise noise{.bins_per_value = bins_per_value_of(ratios, spread)};
    const double scatter = std::sqrt(noise.bins_per_value / to_double(values.size()));
    noise.gamma_shape = shape_with(&Quantiles::width, spread.width() * (1 + scatter), most_shape);
    const double excess_skew = spread.skew() / Quantiles::of_gamma(noise.gamma_shape).skew() - 1;
    if (!signed_values && !(std::abs(excess_skew) > 0.04 + 10 * scatter))
        return noise;

    // The values are not plain powers. If the band is flat, take the shape from the skew, and choose the offset to fit.
    const Quantiles level = Quantiles::of(levels);
    const double upper_width = spread.upper_width() * (1 + 1.5 * scatter);
    if (signed_values || level.width() < 2 * spread.width()) {
        noise.gamma_shape = shape_with(&Quantiles::skew, spread.skew() * (1 + 2.5 * scatter), gaussian_shape);
        noise.offset = lift + level.middle() * (upper_width / Quantiles::of_gamma(noise.gamma_shape).upper_width() - 1);
    } else if (excess_skew > 0) {
        noise.gamma_shape = shape_with(&Quantiles::upper_width, upper_width, most_shape);
    }
    return noise;
}

} // namespace

StoredNoise estimate_noise(const Recording& recording, const Axes& axes) {
    const std::vector<NoiseBlock> blocks = sample_blocks(recording, axes);
    const bool integers = recording.info.bits() <= 16;
    const std::optional<double> scaled_count = recording.info.spectra->count_size; // each channel has its own

    // A zero marks blanked data, unless the noise itself reaches it.
    std::vector<NoiseBlock> without_zeros = blocks;
    for (NoiseBlock& block : without_zeros)
        std::ranges::replace(block.values, 0.0F, missing);
    const std::vector<float> rest = pooled(without_zeros);
    constexpr double widest_clear_of_zero = 0.3;
    const auto is_clear_of_zero = [&] {
        const Quantiles spread = Quantiles::of(rest);
        return spread.at[0] > scaled_count.value_or(1) && spread.width() < widest_clear_of_zero;
    };
    const bool zero_is_missing = !integers || (recording.info.bits() >= 8 && !rest.empty() && is_clear_of_zero());
    StoredNoise noise = fit(zero_is_missing ? without_zeros : blocks, integers ? scaled_count.value_or(1) : 0);
    noise.zero_is_missing = zero_is_missing;
    if (std::vector<float> values = pooled(zero_is_missing ? without_zeros : blocks); !values.empty()) {
        const Quantiles spread = Quantiles::of(values);
        // Where noise is under one count, rounding outweighs it. That matters where most of the band has more.
        constexpr double fraction_of_usual = 0.7;
        noise.faintest_level =
            integers && !scaled_count
                ? std::min(std::sqrt(noise.gamma_shape), fraction_of_usual * (spread.middle() + noise.offset))
                : 0;
        noise.least_steady_signal = spread.at[3] + noise.offset;
    }
    return noise;
}

} // namespace ozma
