#include "pipeline/stages/condition/bad_channels.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

namespace ozma::dispersed {
namespace {

constexpr float mean_size = 0.7979F; // of a standard normal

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

void drop_bad_channels(SpectraValues& values, std::size_t samples, const DmPlan& plan,
                       std::vector<ChannelNoise>& channels) {
    constexpr std::size_t steady_reach = 16;
    // A bright pulse must light most of a channel's neighbours too. It fills a tenth of the band or more, but these
    // spectra may hold only a part of its sweep.
    const double swept = to_double(samples) / (plan.largest_dm() * plan.band.channels.back().sweep);
    const auto reach = static_cast<std::size_t>(std::min(to_double(channels.size()) / 16, swept / 2));
    const SpectraValues::Summary differences = values.sum_differences(Scaling(channels, 1));

    Neighbours neighbours(channels);
    const auto deviation = neighbours.field(&ChannelNoise::deviation);
    float least = std::numeric_limits<float>::max(); // no median of the neighbours is lower
    for (const ChannelNoise& noise : channels)
        least = noise.deviation > 0 ? std::min(least, noise.deviation) : least;
    neighbours.drop_above(deviation, deviation, least, static_cast<float>(2 + 16 / std::sqrt(to_double(samples))),
                          steady_reach);
    const auto wander = neighbours.field(&ChannelNoise::wander);
    neighbours.drop_above(wander, wander, 1, 4, steady_reach);
    if (reach >= 2) // a pulse may lie across two pieces in one channel, and within one in the next
        neighbours.drop_above(neighbours.field(&ChannelNoise::excursion), neighbours.field(&ChannelNoise::farthest), 2,
                              3, reach);
    for (std::size_t scale = 0; scale < allan_scales(samples); ++scale) {
        const std::size_t pairs = samples / (2 * allan_block << scale);
        std::vector<float> allan; // each channel's Allan deviation over that of its white noise
        for (const float sum : differences.subspan(scale * channels.size(), channels.size()))
            allan.push_back(sum / (mean_size * static_cast<float>(pairs)));
        const auto own = [&](std::size_t c) { return allan[c]; };
        neighbours.drop_above(own, own, 1, needed_ratio(allan, pairs), reach);
    }
}

} // namespace ozma::dispersed
