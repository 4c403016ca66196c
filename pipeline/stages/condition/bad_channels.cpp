#include "pipeline/stages/condition/bad_channels.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

namespace ozma::dispersed {
namespace {

constexpr std::size_t shortest_block = 4;
constexpr std::size_t fewest_pairs = 8;

OZMA_VECTORIZED void sum_four(const float* __restrict values, std::size_t pitch, const float* __restrict means,
                              std::span<float> sums) {
    for (std::size_t c = 0; c < sums.size(); ++c)
        sums[c] = (values[c] - means[c]) + (values[pitch + c] - means[c]) + (values[2 * pitch + c] - means[c]) +
                  (values[3 * pitch + c] - means[c]);
}

// Adds the size of the difference of two blocks to `sizes`, and leaves their sum in `later`. The size is clipped, so
// that a few bright pulses count for little. A block with a missing value adds nothing.
OZMA_VECTORIZED void add_pair(const float* __restrict earlier, float* __restrict later, const float* __restrict gains,
                              float scale, std::span<float> sizes) {
    constexpr float clip = 4;
    float* __restrict const totals = sizes.data();
    for (std::size_t c = 0; c < sizes.size(); ++c) {
        const float size = std::abs(later[c] - earlier[c]) * gains[c] * scale;
        const float clipped = size > clip ? clip : size;
        totals[c] += clipped >= 0 ? clipped : 0;
        later[c] += earlier[c];
    }
}

// Each channel's Allan deviation over that of its white noise, for blocks that double in length: [scale][channel].
std::vector<std::vector<float>> allan_deviations(const SpectraView& spectra, const Scaling& scaling) {
    constexpr float mean_size = 0.7979F; // of a standard normal
    const std::size_t blocks = spectra.samples / shortest_block;
    const auto scales = static_cast<std::size_t>(std::bit_width(blocks / (2 * fewest_pairs)));
    std::vector deviations(scales, std::vector<float>(spectra.channels));
    std::vector waiting(scales + 1, std::vector<float>(spectra.channels)); // the first block of each scale's pair
    std::vector<float> sums(spectra.channels);
    for (std::size_t block = 0; block < blocks; ++block) {
        sum_four(spectra.at(block * shortest_block), spectra.pitch, scaling.means.data(), sums);
        std::size_t scale = 0;
        for (; scale < scales && (block >> scale) % 2 == 1; ++scale)
            add_pair(waiting[scale].data(), sums.data(), scaling.gains.data(),
                     1 / std::sqrt(static_cast<float>(2 * shortest_block << scale)), deviations[scale]);
        std::swap(waiting[scale], sums);
    }
    for (std::size_t scale = 0; scale < scales; ++scale)
        for (float& deviation : deviations[scale])
            deviation /= mean_size * static_cast<float>(blocks >> (scale + 1));
    return deviations;
}

// A scintillating pulsar lights many narrow runs of channels. So where the whole band's deviations differ widely, a bad
// channel must stand out by more.
float needed_ratio(std::vector<float> deviations, std::size_t pairs) {
    constexpr float doubled_variance = 1.41F;
    const float by_chance = 1 + 4.5F / std::sqrt(static_cast<float>(pairs)); // 6 sigma
    const float upper = value_at_rank(deviations, deviations.size() * 3 / 4);
    const float spread = upper / std::max(median(deviations), 1.0F);
    return std::max({doubled_variance, by_chance, std::pow(spread, 6.0F)});
}

class Neighbours {
public:
    explicit Neighbours(std::vector<ChannelNoise>& channels) : measured_(channels), channels_(channels) {}

    // Drops the channels whose value is over `ratio` times both `usual` and the median of `theirs` within `reach`.
    template <typename ValueOf, typename Theirs>
    void drop_above(ValueOf value_of, Theirs theirs, float usual, float ratio, std::size_t reach) {
        const std::size_t count = measured_.size();
        for (std::size_t c = 0; c < count; ++c) {
            if (!(value_of(c) > ratio * usual) || channels_[c].bad)
                continue;
            const std::size_t own = std::max<std::size_t>(std::min({reach, c, count - 1 - c}), 2);
            values_.clear();
            for (std::size_t near = c - std::min(c, own); near < std::min(c + own + 1, count); ++near)
                if (measured_[near].deviation > 0)
                    values_.push_back(theirs(near));
            if (values_.size() > 2 && value_of(c) > ratio * median(values_))
                channels_[c] = {.count = measured_[c].count, .bad = true};
        }
    }

    [[nodiscard]] auto field(float ChannelNoise::*member) const {
        return [this, member](std::size_t c) { return measured_[c].*member; };
    }

private:
    std::vector<ChannelNoise> measured_;
    std::vector<ChannelNoise>& channels_;
    std::vector<float> values_;
};

} // namespace

void drop_bad_channels(const SpectraView& spectra, const DmPlan& plan, std::vector<ChannelNoise>& channels) {
    constexpr std::size_t steady_reach = 16;
    // A bright pulse must light most of a channel's neighbours too. It fills a tenth of the band or more, but these
    // spectra may hold only a part of its sweep.
    const double swept = to_double(spectra.samples) / (plan.largest_dm() * plan.band.channels.back().sweep);
    const auto reach = static_cast<std::size_t>(std::min(to_double(channels.size()) / 16, swept / 2));
    const std::vector<std::vector<float>> allan = allan_deviations(spectra, Scaling(channels, 1, spectra.blank));

    Neighbours neighbours(channels);
    const auto deviation = neighbours.field(&ChannelNoise::deviation);
    neighbours.drop_above(deviation, deviation, 0, static_cast<float>(2 + 16 / std::sqrt(to_double(spectra.samples))),
                          steady_reach);
    const auto wander = neighbours.field(&ChannelNoise::wander);
    neighbours.drop_above(wander, wander, 1, 4, steady_reach);
    if (reach >= 2) // a pulse may lie across two stretches in one channel, and within one in the next
        neighbours.drop_above(neighbours.field(&ChannelNoise::excursion), neighbours.field(&ChannelNoise::farthest), 2,
                              3, reach);
    for (std::size_t scale = 0; scale < allan.size(); ++scale) {
        const auto own = [&](std::size_t c) { return allan[scale][c]; };
        neighbours.drop_above(own, own, 1, needed_ratio(allan[scale], spectra.samples / (2 * shortest_block << scale)),
                              reach);
    }
}

} // namespace ozma::dispersed
