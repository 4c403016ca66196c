#include "pipeline/stages/condition/bursts.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/condition/sweep_judge.hpp"
#include "pipeline/stages/dm_plan/scatter.hpp"

#include <utility>

namespace ozma::dispersed {
namespace {

// Well above a search's threshold: a fainter stretch cannot be judged, and might be a pulse.
constexpr double burst_sigma = 10;

class BurstFinder {
public:
    // `all` is the sum of the strips.
    BurstFinder(Spectrogram spectrogram, Strip all, const DmPlan& plan)
        : columns_(spectrogram.columns()), overlapping_(plan.coherent.has_value()), unmasked_(std::move(spectrogram)),
          dispersion_(unmasked_, all.gamma_shape, plan), unjudged_(unmasked_.strips) {
        unjudged_.push_back(std::move(all));
    }

    // Narrow stretches first, so that a train of bursts is not taken for one.
    std::vector<Burst> run() {
        std::vector<std::vector<double>> running(unjudged_.size());
        for (std::size_t width = 1; width <= columns_ / 2 && dispersion_.can_resolve_dms(); width *= 2) {
            std::vector<Crossing> crossings;
            for (std::size_t strip = 0; strip < unjudged_.size(); ++strip) {
                if (changed_)
                    running[strip] = running_sums(unjudged_[strip].cells);
                add_crossings(strip, running[strip], width, crossings);
            }
            changed_ = !crossings.empty();
            std::ranges::stable_sort(crossings, std::greater{}, &Crossing::snr);
            for (const Crossing& crossing : crossings)
                if (unjudged_[crossing.strip].sum_in(crossing.columns) > crossing.limit)
                    judge(grown(unjudged_[crossing.strip], crossing.columns));
        }
        return std::move(bursts_);
    }

private:
    struct Crossing {
        std::size_t strip;
        IndexRange columns;
        double snr;
        double limit;
    };

    void add_crossings(std::size_t strip, std::span<const double> running, std::size_t width,
                       std::vector<Crossing>& crossings) const {
        const double gamma_shape = unjudged_[strip].gamma_shape * to_double(width);
        if (gamma_shape == 0)
            return;
        double limit = excess_threshold(gamma_shape, burst_sigma);
        bool measured = false;
        for (std::size_t first = 0; first + width <= columns_; first += (width + 1) / 2) {
            const double sum = running[first + width] - running[first];
            if (sum > limit && !std::exchange(measured, true))
                limit *= std::sqrt(excess_variance_of(running, width, gamma_shape).safe);
            if (sum > limit)
                crossings.push_back({strip, {first, first + width}, sum / std::sqrt(gamma_shape), limit});
        }
    }

    // Extends a stretch on both sides, for as long as what is added is not much fainter.
    [[nodiscard]] IndexRange grown(const Strip& strip, IndexRange columns) const {
        double sum = strip.sum_in(columns);
        const auto take = [&](IndexRange more) {
            const double added = strip.sum_in(more);
            if (more.size() == 0 || added / to_double(more.size()) < 0.3 * sum / to_double(columns.size()))
                return false;
            sum += added;
            columns = {std::min(columns.first, more.first), std::max(columns.end, more.end)};
            return true;
        };
        // Longer steps are tried too, to get over a dip within the burst.
        for (bool growing = true; growing;) {
            growing = false;
            const std::size_t least = (columns.size() + 7) / 8;
            for (std::size_t step = least; step <= 4 * least && !growing; step *= 2) {
                growing = take({columns.first - std::min(columns.first, step), columns.first});
                growing |= take({columns.end, std::min(columns.end + step, columns_)});
            }
        }
        return columns;
    }

    // How a stretch's power is spread over the strips.
    struct Spread {
        std::vector<double> snrs;
        bool broad = false; // the power is spread as widely as if it filled half of the strips
    };

    [[nodiscard]] Spread spread_of(IndexRange columns) const {
        Spread spread;
        double sum = 0;
        double squares = 0;
        double live = 0;
        for (const Strip& strip : unmasked_.strips) {
            const double snr = strip.gamma_shape > 0
                                   ? strip.sum_in(columns) / std::sqrt(strip.gamma_shape * to_double(columns.size()))
                                   : 0;
            spread.snrs.push_back(snr);
            sum += snr;
            // The square is corrected for the noise, and for the burst's self-noise where it has few samples.
            squares +=
                strip.gamma_shape > 0 ? snr * snr / (1 + 1 / (strip.gamma_shape * to_double(columns.size()))) - 1 : 0;
            live += strip.gamma_shape > 0 ? 1 : 0;
        }
        spread.broad = sum > 0 && sum * sum > squares * live / 2;
        return spread;
    }

    void judge(IndexRange columns) {
        if (spread_of(columns).broad)
            columns = grown(unjudged_.back(), columns);
        const auto [snrs, broad] = spread_of(columns);
        const auto brightest = static_cast<std::size_t>(std::ranges::max_element(snrs) - snrs.begin());
        // A long narrowband stretch, or one at the chunk's edge, may be part of a sweep that leaves the chunk.
        const bool cut = !overlapping_ && (columns.first == 0 || columns.end == columns_) && columns.size() > 8;
        const bool is_kept = cut || (broad ? !dispersion_.is_undispersed(columns) : columns.size() > columns_ / 8) ||
                             dispersion_.improves_when_dedispersed(columns, brightest, broad);

        const IndexRange all = unmasked_.padded(columns, 8);
        for (std::size_t strip = 0; strip < unmasked_.strips.size(); ++strip) {
            const bool masked = !is_kept && (broad || strip == brightest || snrs[strip] > 4);
            for (std::size_t at = all.first; at < all.end && (masked || is_kept); ++at) {
                unjudged_.back().cells[at] -= std::exchange(unjudged_[strip].cells[at], 0.0F);
                unmasked_.strips[strip].cells[at] *= masked ? 0.0F : 1.0F;
            }
            if (masked)
                bursts_.push_back({all, unmasked_.strips[strip].channels});
        }
        if (is_kept || broad) // clears the rounding errors that the subtractions left
            std::fill_n(&unjudged_.back().cells[all.first], all.size(), 0.0F);
    }

    std::size_t columns_;
    bool overlapping_;     // whether neighbouring chunks overlap
    Spectrogram unmasked_; // masked cells are zeroed
    DispersionTest dispersion_;
    std::vector<Strip> unjudged_; // the strips and then their sum, with every judged stretch zeroed
    bool changed_ = true;
    std::vector<Burst> bursts_;
};

} // namespace

std::vector<Burst> find_bursts(Spectrogram spectrogram, const DmPlan& plan) {
    Strip all = spectrogram.arrange();
    const auto may_exceed = [](const Strip& strip) { return strip.may_exceed(burst_sigma); };
    if (!may_exceed(all) && std::ranges::none_of(spectrogram.strips, may_exceed))
        return {};
    return BurstFinder(std::move(spectrogram), std::move(all), plan).run();
}

} // namespace ozma::dispersed
