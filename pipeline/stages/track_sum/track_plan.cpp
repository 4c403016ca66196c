#include "pipeline/stages/track_sum/track_plan.hpp"

#include "pipeline/core/statistics.hpp"

#include <fmt/core.h>

#include <numbers>

namespace ozma::drift {
namespace {

// A track is fitted freely in frequency and drift, so its sum is a smooth random field. Such a field has as many peaks
// above u standard deviations as a number of independent trials would, and that number grows as u for each dimension
// (Rice's formula). For a tone's main lobe it is u in each bin, and 0.3 u^2 in each bin times bin of total drift. The
// factors here are measured on noise: they allow for the peaks that then fail against their surroundings.
struct TrialDensity {
    double in_bin;
    double in_cell;
};
constexpr TrialDensity voltage_trials{1.2, 0.16};
constexpr TrialDensity stored_trials{0.6, 0.11};

constexpr double most_chance = 1e-2; // of one trial

// The fraction of its power that a tone loses by crossing `bins` bins, at most one, within an FFT.
double chirp_loss(double bins) {
    return std::pow(std::numbers::pi * bins, 2) / 180;
}

std::vector<Layer> make_layers(const Grid& grid) {
    std::vector<Layer> layers;
    if (!grid.stored()) {
        const double width = 2 * grid.max_slope / to_double(grid.chirps.size());
        for (std::size_t chirp = 0; chirp < grid.chirps.size(); ++chirp) {
            const double lowest = to_double(chirp) * width - grid.max_slope;
            layers.push_back({chirp, 1, TaylorTree(grid.rows, lowest, lowest + width)});
        }
        return layers;
    }
    const double unsmeared = std::min(grid.max_slope, steepest_for(1));
    layers.push_back({0, 1, TaylorTree(grid.rows, -unsmeared, unsmeared)});
    // Sums of two cells lose little of a signal that is in one of them.
    for (const bool highest : {false, true})
        for (std::size_t box = highest ? 4 : 2; box <= grid.widest_box(); box *= 2) {
            const double low = steepest_for(box / 2) * 2 / to_double(box);
            const double high = std::min(steepest_for(box), grid.max_slope) * 2 / to_double(box);
            layers.push_back({0, box, TaylorTree(grid.rows, -high, -low), highest});
            layers.push_back({0, box, TaylorTree(grid.rows, low, high), highest});
        }
    return layers;
}

} // namespace

TrackPlan::TrackPlan(Axes fine, const SearchSettings& settings, const std::optional<StoredNoise>& noise)
    : Grid(std::move(fine), settings, noise), layout(axes, bin_columns, margin), layers(make_layers(*this)) {
    double bins = 0;
    Column end = 0;
    for (const ColumnLayout::Piece& piece : layout.pieces()) {
        for (const IndexRange& wanted : axes.wanted_bins(piece.subband))
            bins += to_double(wanted.size());
        // Tracks enter from outside too. The average one drifts half as far as the fastest, and lies half inside.
        bins += piece.columns.first > end ? max_slope * to_double(rows) / to_double(4 * bin_columns) : 0;
        end = piece.columns.end;
    }
    // Smeared tracks are wider, so fewer of them are independent.
    const double slope_cells =
        stored() && max_slope > 1 ? 1 + 0.6 * std::log(max_slope) : max_slope / to_double(bin_columns);
    // Real noise strays from its model most in the far tail, so a small allowance keeps a margin: 2.8 times at 0.01.
    const double false_alarms =
        settings.false_alarms / std::clamp(std::pow(10 / settings.false_alarms, 0.15), 1.0, 3.0);
    const auto chance_for = [&](double fraction, double cells) {
        const TrialDensity density = stored() ? stored_trials : voltage_trials;
        const double asked = 2 * cells * to_double(rows);
        const double drifts = asked + std::min(asked, 4.0); // a fit may go a little beyond both ends
        double log_chance_now = std::log(most_chance);
        for (int round = 0; round < 3 && fraction > 0; ++round) {
            const double sigma = sigma_of(log_chance_now);
            const double in_bin = density.in_bin * sigma + density.in_cell * sigma * sigma * drifts;
            log_chance_now =
                log_trial_chance(fraction * false_alarms, in_bin * bins * to_double(time_segments.size()), most_chance);
        }
        return fraction > 0 ? log_chance_now : -std::numeric_limits<double>::infinity();
    };
    const double unsmeared_fraction = widest_box() > 1 ? 0.25 : 0;
    log_chance = chance_for(1 - unsmeared_fraction, slope_cells);
    unsmeared_log_chance = chance_for(unsmeared_fraction, max_slope);

    for (const Layer& layer : layers)
        // The maximum of n values has the quantile function Q(p^(1/n)), which is integrated here for its moments.
        if (layer.highest && !highest_.contains(layer.box)) {
            constexpr int points = 64;
            Moments sums;
            for (int i = 0; i < points; ++i) {
                const double cell =
                    row_gamma_shape() *
                    (gamma_quantile(row_gamma_shape(), std::pow((i + 0.5) / points, 1 / to_double(layer.box))) - 1);
                sums = {sums.mean + cell / points, sums.deviation + cell * cell / points};
            }
            highest_[layer.box] = {sums.mean, std::sqrt(sums.deviation - sums.mean * sums.mean)};
        }

    constexpr double columns_per_crossing = 32768; // examining more would take longer than finding them
    double tracks = 0;
    for (const Layer& layer : layers)
        tracks += to_double(layer.tree.slopes.size()) / to_double(layer.step());
    crossing_log_chance_ = -std::log(columns_per_crossing * tracks);
}

double TrackPlan::crossing_sum(const Layer& layer, double powers) const {
    if (layer.highest) { // the highest of many values is about as skewed as a sum of five powers
        const Moments one = highest_.at(layer.box);
        const double count = powers / row_gamma_shape();
        return count * one.mean +
               one.deviation * (sum_threshold(5 * count, crossing_log_chance_) - 5 * count) / std::sqrt(5.0);
    }
    const double correlated = std::min(bins_per_value, to_double(layer.box));
    const double terms = powers * to_double(layer.box) / correlated;
    const double candidate = sum_threshold(terms, log_chance) - terms;
    // The tree's tracks are rounded, and keep about four fifths of a signal.
    return correlated *
           std::clamp(sum_threshold(terms, crossing_log_chance_) - terms, 0.7 * candidate, 0.8 * candidate);
}

// Highest cells count less, or a fast track that hops along a comb of lines would be as bright as they are.
double TrackPlan::brightness(const Layer& layer, double sum, double powers) const {
    return sum / powers / (layer.highest ? 2 : to_double(layer.box));
}

double TrackPlan::threshold_snr() const {
    const double powers = to_double(rows) * row_gamma_shape();
    return (sum_threshold(powers, log_chance) - powers) / std::sqrt(powers);
}

std::size_t TrackPlan::stage_floats(std::size_t strip_columns) const {
    std::size_t floats = 0;
    for (const Layer& layer : layers)
        floats = std::max(floats, layer.tree.stage_floats(strip_columns));
    return floats;
}

std::size_t TrackPlan::extra_columns() const {
    std::size_t columns = 0;
    for (const Layer& layer : layers)
        columns = std::max(columns, layer.tree.stages.front().extra_columns);
    return columns;
}

std::uint64_t TrackPlan::memory_bytes() const {
    std::uint64_t total = 0;
    for (const Layer& layer : layers)
        total += 2 * layer.tree.additions() * sizeof(TaylorTree::Term);
    return total;
}

double TrackPlan::ffts() const {
    return stored() ? 0 : to_double(axes.samples()) / to_double(axes.fft_size()) * 2 * to_double(chirps.size());
}

double TrackPlan::additions() const {
    double per_column = 0;
    for (const Layer& layer : layers)
        per_column += to_double(layer.tree.additions()) / to_double(layer.step());
    return per_column * to_double(layout.all().size() * time_segments.size());
}

std::vector<std::string> TrackPlan::description() const {
    std::size_t rates = 0;
    for (const Layer& layer : layers)
        rates += layer.highest ? 0 : layer.tree.slopes.size();
    const std::string spectra = stored() ? fmt::format("{} stored spectra", axes.spectra())
                                         : fmt::format("{} FFTs of {} points at {}", axes.spectra(), axes.fft_size(),
                                                       counted(chirps.size(), "chirp rate"));

    const double residual = stored() ? 0 : chirp_of(max_slope) / to_double(chirps.size());
    const double row_bins = row_spectra > 1 ? max_slope / to_double(bin_columns) : 0;
    const double worst = chirp_loss(residual) + std::pow(std::numbers::pi * row_bins / 6, 2);
    const std::string loss =
        stored() ? fmt::format("{:.0f}% of S/N at the fastest drift, which the stored spectra smear over {:.1f} bins",
                               100 - 100 / std::sqrt(cell(max_slope)), max_slope)
                 : fmt::format("{:.1f}% of S/N on average over drift rates, and {:.1f}% at worst", 100 * worst / 3,
                               100 * worst);
    return {
        fmt::format("drift plan: {} in bins of {:.4g} Hz; {} within ±{:.4g} Hz/s along {:.4g} s; "
                    "threshold S/N {:.1f}",
                    spectra, bin_hz(), counted(rates, "drift rate"), max_drift_hz_per_s, to_double(rows) * row_s(),
                    threshold_snr()),
        "expected loss: " + loss,
        fmt::format("cost: {}{:.2g} additions", stored() ? "" : fmt::format("{:.0f} FFTs and ", ffts()), additions())};
}

} // namespace ozma::drift
