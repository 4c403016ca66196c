// Stored spectra: each channel is levelled and scaled by its own noise, and bad channels and bursts are set to zero.
#include "pipeline/number.hpp"
#include "pipeline/search/pulse/bursts.hpp"
#include "pipeline/search/pulse/scatter.hpp"
#include "pipeline/search/pulse/source.hpp"
#include "pipeline/search/statistics.hpp"
#include "pipeline/vectorized.hpp"

#include <bit>
#include <numeric>

namespace ozma::pulse {
namespace {

constexpr float missing = std::numeric_limits<float>::quiet_NaN();

struct Moments {
    float mean = 0;
    float deviation = 0; // 0 if the channel is left out
    float wander = 0;    // of its pieces' means, over what noise gives
    bool bad = false;
};

// All ones if a value is data. It goes by the bits, since that is vectorised.
std::int32_t mask_of(float value, float blank) {
    const std::int32_t size = std::bit_cast<std::int32_t>(value) & 0x7FFFFFFF;
    return (size < 0x7F800000 ? -1 : 0) & (size != std::bit_cast<std::int32_t>(blank) ? -1 : 0);
}

float masked(float value, std::int32_t mask) {
    return std::bit_cast<float>(std::bit_cast<std::int32_t>(value) & mask);
}

// Four at a time, so that the sums are read and written less often.
constexpr std::size_t added_spectra = 4;

template <std::size_t Count>
OZMA_VECTORIZED void add_spectra(const float* __restrict values, std::size_t pitch, float blank,
                                 std::span<const float> origins, float* __restrict counts, float* __restrict sums,
                                 float* __restrict squares) {
    for (std::size_t c = 0; c < origins.size(); ++c)
        for (std::size_t i = 0; i < Count; ++i) {
            const std::int32_t mask = mask_of(values[i * pitch + c], blank);
            const float value = masked(values[i * pitch + c] - origins[c], mask);
            counts[c] += masked(1, mask);
            sums[c] += value;
            squares[c] += value * value;
        }
}

OZMA_VECTORIZED void scale_spectrum(const float* __restrict values, float blank, const float* __restrict means,
                                    const float* __restrict gains, std::span<float> scaled) {
    for (std::size_t c = 0; c < scaled.size(); ++c)
        scaled[c] = masked((values[c] - means[c]) * gains[c], mask_of(values[c], blank));
}

struct Piece {
    float count = 0;
    float mean = 0;
    float variance = 0;
};

// From the pieces that are like most others, so that a bright pulse does not count as noise.
Moments pooled(std::span<const Piece> pieces, std::vector<float>& scratch) {
    const auto median_of = [&](auto value) {
        scratch.resize(pieces.size());
        std::ranges::transform(pieces, scratch.begin(), value);
        return median(scratch);
    };
    const float variance = median_of([](const Piece& piece) { return piece.variance; });
    const float mean = median_of([](const Piece& piece) { return piece.mean; });
    const float distance = median_of([&](const Piece& piece) { return std::abs(piece.mean - mean); });
    const float error = std::sqrt(variance / pieces.front().count);
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (const Piece& piece : pieces)
        if (const double off = piece.mean - mean; piece.variance <= (3 + 100 / piece.count) * variance &&
                                                  std::abs(off) <= std::max(8 * distance, 6 * error)) {
            count += piece.count;
            sum += piece.count * off;
            squares += piece.count * (piece.variance + off * off);
        }
    if (variance == 0 || count < 2)
        return {};
    return {static_cast<float>(mean + sum / count),
            static_cast<float>(std::sqrt((squares - sum * sum / count) / (count - 1))),
            distance / static_cast<float>(median_distance_sigmas) / error};
}

class Spectra {
public:
    Spectra(const Source& source, const StoredNoise& noise, IndexRange window, Workspace& workspace)
        : plan_(source.plan), band_(plan_.band), ticks_(window.size()), channels_(band_.channels.size()),
          shape_(static_cast<float>(noise.shape)), blank_(noise.zero_is_missing ? 0 : missing), pitch_(channels_) {
        source.read(window, workspace.bytes);
        const auto first_of = [&](std::size_t c) {
            const Channel& channel = band_.channels[c];
            return reinterpret_cast<float*>(workspace.bytes.lanes[source.lane_of(channel)].data()) + channel.bin;
        };
        const std::size_t bins = source.axes.bins();
        const std::ptrdiff_t step = band_.channels.front().width_hz < 0 ? 1 : -1;
        for (std::size_t first = 0, end = 0; first < channels_; first = end) { // neighbours in the file too
            for (end = first + 1; end < channels_ && first_of(end) == first_of(end - 1) + step;)
                ++end;
            if (end - first == channels_ && step > 0) {
                values_ = first_of(0);
                pitch_ = bins;
                break;
            }
            workspace.values.resize(1);
            workspace.values[0].resize(ticks_ * channels_);
            values_ = workspace.values[0].data();
            for (std::size_t tick = 0; tick < ticks_; ++tick) {
                const float* const from = first_of(step > 0 ? first : end - 1) + tick * bins;
                if (step > 0)
                    std::copy_n(from, end - first, at(tick) + first);
                else
                    std::reverse_copy(from, from + (end - first), at(tick) + first);
            }
        }
    }

    void measure() {
        const std::size_t pieces = std::clamp<std::size_t>(ticks_ / 32, 1, 15);
        std::vector<float> origins(channels_, missing); // near the means, so that floats hold the squares
        for (std::size_t c = 0; c < channels_; ++c)
            for (std::size_t tick = 0; tick < ticks_ && mask_of(origins[c], blank_) == 0; ++tick)
                origins[c] = c < moments_.size() && moments_[c].deviation > 0 ? moments_[c].mean : at(tick)[c];
        std::vector<float> sums(3 * pieces * channels_); // [piece][count, sum, squares][channel]
        for (std::size_t piece = 0, tick = 0; piece < pieces; ++piece) {
            float* const own = &sums[piece * 3 * channels_];
            for (const std::size_t end = ticks_ * (piece + 1) / pieces; tick < end;) {
                const bool several = tick + added_spectra <= end;
                (several ? add_spectra<added_spectra> : add_spectra<1>)(at(tick), pitch_, blank_, origins, own,
                                                                        own + channels_, own + 2 * channels_);
                tick += several ? added_spectra : 1;
            }
        }
        moments_.assign(channels_, {});
        std::vector<Piece> own;
        std::vector<float> scratch;
        for (std::size_t c = 0; c < channels_; ++c) {
            own.clear();
            for (std::size_t at = c; at < sums.size(); at += 3 * channels_)
                if (const float count = sums[at], mean = sums[at + channels_] / count; count >= 8)
                    own.push_back(
                        {count, origins[c] + mean, std::max(0.0F, sums[at + 2 * channels_] / count - mean * mean)});
            if (!own.empty())
                moments_[c] = pooled(own, scratch);
        }
    }

    // Those that scatter or wander far more than their neighbours.
    void drop_bad_channels() {
        constexpr std::size_t neighbours = 33;
        const std::vector<Moments> all = moments_;
        const auto most_scatter = static_cast<float>(2 + 16 / std::sqrt(real(ticks_)));
        std::vector<float> deviations;
        std::vector<float> wanders;
        for (std::size_t c = 0; c < channels_; ++c) {
            const std::size_t reach = std::max<std::size_t>(std::min({neighbours / 2, c, channels_ - 1 - c}), 2);
            deviations.clear();
            wanders.clear();
            for (std::size_t near = c - std::min(c, reach); near < std::min(c + reach + 1, channels_); ++near)
                if (all[near].deviation > 0) {
                    deviations.push_back(all[near].deviation);
                    wanders.push_back(all[near].wander);
                }
            if (deviations.size() > 2 && (all[c].deviation > most_scatter * median(deviations) ||
                                          all[c].wander > 4 * std::max(median(wanders), 1.0F)))
                moments_[c] = {.bad = true};
        }
    }

    // Takes off what all channels do together, if that is slower than any pulse and far more than noise. Otherwise
    // masks and the recording's ends would be steps. Returns whether it did.
    bool detrend_band() {
        const std::size_t block = std::max<std::size_t>(whole_up(2 * plan_.width.high), 256);
        if (ticks_ < 4 * block)
            return false;
        const Scaling scaling = scaled();
        std::vector<float> spectrum(channels_);
        std::vector<float> totals;
        for (std::size_t tick = 0; tick < ticks_; ++tick) {
            scaling.apply(at(tick), spectrum.data());
            totals.push_back(std::reduce(spectrum.begin(), spectrum.end()));
        }
        const auto live = static_cast<float>(std::ranges::count_if(scaling.gains, [](float gain) { return gain > 0; }));
        const std::vector<float> levels = block_levels(totals, block);
        const float far = 6 * std::sqrt(live * shape_ / static_cast<float>(block));
        if (4 * std::ranges::count_if(levels, [&](float level) { return std::abs(level) > far; }) < std::ssize(levels))
            return false;

        std::vector<float> left = totals;
        detrend(left, ticks_, block);
        for (std::size_t tick = 0; tick < ticks_; ++tick)
            for (std::size_t c = 0; c < channels_; ++c)
                if (float& value = at(tick)[c]; mask_of(value, blank_) != 0 && scaling.gains[c] > 0)
                    value -= (totals[tick] - left[tick]) / live / scaling.gains[c];
        return true;
    }

    // Returns them.
    std::vector<Burst> drop_bursts() {
        const std::size_t strips = std::min(most_strips, channels_);
        const Scaling scaling = scaled();
        Spectrogram spectrogram;
        for (std::size_t index = 0; index < strips; ++index) {
            const IndexRange own{channels_ * index / strips, channels_ * (index + 1) / strips};
            const auto live = std::count_if(&scaling.gains[own.first], scaling.gains.data() + own.end,
                                            [](float gain) { return gain > 0; });
            spectrogram.strips.push_back({own,
                                          (band_.channels[own.first].delay + band_.channels[own.end - 1].delay) / 2,
                                          real(live) * shape_, std::vector<float>(ticks_)});
        }
        std::vector<float> spectrum(channels_);
        for (std::size_t tick = 0; tick < ticks_; ++tick) {
            scaling.apply(at(tick), spectrum.data());
            for (Spectrogram::Strip& strip : spectrogram.strips)
                strip.cells[tick] = std::reduce(&spectrum[strip.channels.first], spectrum.data() + strip.channels.end);
        }
        std::vector<Burst> bursts = find_bursts(std::move(spectrogram), plan_);
        for (const Burst& burst : bursts)
            for (std::size_t tick = burst.columns.first; tick < burst.columns.end; ++tick)
                std::fill_n(at(tick) + burst.channels.first, burst.channels.size(), missing);
        return bursts;
    }

    // Fills in the chunk's levels and power, from tick `first` on.
    void write(std::size_t first, std::size_t pitch, std::span<const Burst> bursts, Chunk& chunk) {
        const Scaling scaling = scaled();
        for (std::size_t c = 0; c < channels_; ++c)
            chunk.levels.push_back({scaling.gains[c] > 0 ? shape_ : 0, scaling.means[c], scaling.gains[c]});
        constexpr std::size_t tile = 16;                                        // a line of the cache
        const std::size_t apart = (fft::divide_up(channels_, tile) | 1) * tile; // not in the same sets of the cache
        std::vector<float> spectra(tile * apart);
        chunk.power.resize(channels_ * pitch);
        for (std::size_t done = 0; done < chunk.ticks; done += tile) {
            const std::size_t count = std::min(tile, chunk.ticks - done);
            for (std::size_t i = 0; i < count; ++i)
                scaling.apply(at(first + done + i), &spectra[i * apart]);
            for (std::size_t c = 0; c < channels_; ++c)
                for (std::size_t i = 0; i < count; ++i)
                    chunk.power[c * pitch + done + i] = spectra[i * apart + c];
        }

        std::vector<bool> in_burst(bursts.empty() ? 0 : channels_ * ticks_);
        for (const Burst& burst : bursts)
            for (std::size_t c = burst.channels.first; c < burst.channels.end; ++c)
                for (std::size_t tick = std::max(burst.columns.first, first); tick < burst.columns.end; ++tick)
                    in_burst[c * ticks_ + tick] = !moments_[c].bad;
        chunk.masked_share = (real(std::count(in_burst.begin(), in_burst.end(), true)) / real(chunk.ticks) +
                              real(std::ranges::count_if(moments_, &Moments::bad))) /
                             real(channels_);
    }

private:
    struct Scaling {
        float blank;
        std::vector<float> means{};
        std::vector<float> gains{};

        void apply(const float* values, float* scaled) const {
            scale_spectrum(values, blank, means.data(), gains.data(), {scaled, means.size()});
        }
    };

    [[nodiscard]] Scaling scaled() const {
        Scaling scaling{blank_};
        for (const Moments& own : moments_) {
            scaling.means.push_back(own.mean);
            scaling.gains.push_back(std::isnormal(own.deviation) ? std::sqrt(shape_) / own.deviation : 0);
        }
        return scaling;
    }

    float* at(std::size_t tick) { return values_ + tick * pitch_; }

    const Plan& plan_;
    const Band& band_;
    std::size_t ticks_;
    std::size_t channels_;
    float shape_;
    float blank_;
    std::size_t pitch_;
    float* values_ = nullptr; // [tick][channel], in the workspace
    std::vector<Moments> moments_;
};

} // namespace

void read_spectra(const Source& source, const StoredNoise& noise, std::uint64_t index, Workspace& workspace,
                  Chunk& chunk) {
    const Plan& plan = source.plan;
    chunk = {.first_tick = index * plan.chunk_ticks, .power = std::move(chunk.power)};
    const IndexRange window = source.ticks_for(index);
    chunk.ticks = window.end - chunk.first_tick;

    Spectra spectra(source, noise, window, workspace);
    spectra.measure();
    chunk.detrended = spectra.detrend_band();
    if (chunk.detrended)
        spectra.measure();
    std::vector<Burst> bursts;
    constexpr int most_rounds = 3; // strong bursts hide weak ones, by what they add to the noise
    for (int round = 0; plan.masks; ++round) {
        spectra.drop_bad_channels();
        const std::vector<Burst> more = round < most_rounds ? spectra.drop_bursts() : std::vector<Burst>{};
        if (more.empty())
            break;
        bursts.insert(bursts.end(), more.begin(), more.end());
        spectra.measure();
    }
    spectra.write(chunk.first_tick - window.first, plan.chunk_ticks, bursts, chunk);
}

} // namespace ozma::pulse
