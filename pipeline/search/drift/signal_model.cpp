// Builds the SignalModel that is divided out of the window, as CLEAN removes a source from an image. Whatever the model
// misses is found again as a false signal, so every part errs on the high side:
//
//     core      the main lobe, as high as the row's highest cell; it follows a track that bends
//     flanks    further columns that count as core, where a row's signal is broad
//     skirt     the FFT's side lobes, which fall as 1 / d^2 at d columns from the core
//     shoulder  the wider main lobe of a window or a filter bank, taken to fall as 1 / d^6
#include "pipeline/core/statistics.hpp"
#include "pipeline/search/drift/measure.hpp"

#include <numbers>

namespace ozma::drift {
namespace {

struct Ridge {
    std::vector<double> excess;  // [row]
    std::vector<double> offsets; // [row], from the track
};

// A strong signal that bends or wanders is followed away from the track, from its best row toward both ends.
Ridge follow_ridge(const TrackPlan& plan, const Cutout& cutout, Track track, double cell, double half_width) {
    const std::size_t rows = cutout.rows();
    Ridge ridge{std::vector<double>(rows), std::vector<double>(rows)};
    for (std::size_t row = 0; row < rows; ++row)
        ridge.excess[row] = std::max(cutout.peak(row, track.at(to_double(row)), half_width).first, 0.0);

    const double beyond_noise = 6 / std::sqrt(plan.row_gamma_shape()) + 10 / plan.row_gamma_shape();
    const auto best = static_cast<std::size_t>(std::ranges::max_element(ridge.excess) - ridge.excess.begin());
    for (const bool later : {false, true}) {
        double offset = 0;
        for (std::size_t row = best; later ? ++row < rows : row-- > 0;) {
            const auto [excess, column] = cutout.peak(row, track.at(to_double(row)) + offset, half_width + 2 * cell);
            // A peak off the track is this signal only if it is significant, over twice what is on the track, and not
            // much weaker than the row before. Otherwise it is a neighbour.
            const double before = ridge.excess[later ? row - 1 : row + 1];
            const bool has_left = excess > beyond_noise && excess > 2 * ridge.excess[row] && excess > before / 4;
            offset = ridge.offsets[row] = has_left ? column - track.at(to_double(row)) : 0;
            ridge.excess[row] = has_left ? excess : ridge.excess[row];
        }
    }
    return ridge;
}

// Spectral leakage beyond the core. It is measured, since a window or a filter bank leaves next to none.
struct Leakage {
    double skirt = 0;
    double shoulder = 0;
};

Leakage measure_leakage(const TrackPlan& plan, const Cutout& cutout, Track track, double cell, double core) {
    const auto beside = [&](double distance) { return Track{track.start + distance, track.slope}; };
    std::vector<float> skirts;
    for (int cells = 3; cells < 10; ++cells)
        for (const double side : {-1, 1}) {
            const double distance = (std::floor(core / cell) + cells + 0.5) * cell; // where side lobes are highest
            if (const PowerSum sum = cutout.along(beside(side * distance), cell); sum.mean > 0)
                skirts.push_back(
                    static_cast<float>((sum.ratio() - 1 - 0.5 / std::sqrt(sum.gamma_shape())) * distance * distance));
        }
    // Without half bins, a skirt comes and goes as the signal moves through a bin.
    Leakage leakage{skirts.empty() ? 0 : (plan.stored() ? 2 : 1.2) * std::max(median(skirts), 0.0F)};

    for (std::size_t column = 1; column <= 4 * plan.bin_columns; ++column)
        for (const double side : {-1, 1}) {
            const double distance = std::floor(core) + to_double(column);
            const Cutout::MedianExcess there = cutout.median_along(beside(side * distance), 0);
            if (const double beyond = distance - core; there.excess > 3 * there.scatter)
                leakage.shoulder = std::max(leakage.shoulder, (1.5 * there.excess - leakage.skirt / (beyond * beyond)) *
                                                                  std::pow(beyond, 6));
        }
    return leakage;
}

// How far beyond the core a row's power keeps falling while it is well above both the noise and the skirt.
float flank_of(const TrackPlan& plan, const Cutout& cutout, std::size_t row, const SignalModel::Row& model,
               double middle, double core, double side) {
    const double noise = 1 / std::sqrt(plan.row_gamma_shape());
    double lowest = model.core;
    double flank = 0;
    for (double column = side * std::floor(side * middle + core + 1);; column += side) {
        const double beyond = std::abs(column - middle) - core;
        const PowerSum cell = cutout.at(row, column, 0);
        const double excess = cell.ratio() - 1;
        if (excess < 3 * noise * (1 + noise) + 2 * model.skirt / (beyond * beyond) ||
            excess > lowest + 3 * noise * (1 + lowest))
            return static_cast<float>(flank);
        lowest = std::min(lowest, excess);
        flank = beyond + (excess > 10 * noise ? 1.5 : 0.5); // the next cell is too faint to tell, but adds up over rows
    }
}

} // namespace

SignalModel model_signal(const TrackPlan& plan, const Cutout& cutout, Track track, double cell, double half_width,
                         std::size_t chirp) {
    const double bin = to_double(plan.bin_columns);
    const auto smear = [&](std::size_t in) {
        return plan.stored() ? 0 : std::abs(plan.chirp_of(track.slope) - plan.chirps[in]) * bin / 2;
    };
    const auto core_in = [&](std::size_t in) { // the main lobe, which a window widens
        return half_width + smear(in) + (plan.bins_per_value - 1) * bin + (plan.stored() ? 0.45 : 1.45);
    };
    const Ridge ridge = follow_ridge(plan, cutout, track, cell, half_width + smear(chirp) + bin / 2 + 0.01);

    // A tone leaks up to 1 / (pi d)^2 of its power to d bins away. Its highest cell holds at least 0.8 of that power in
    // voltages; in stored spectra, 0.4 of the smear's part in one bin. FFTs of voltages without a window always leak
    // that much. Otherwise the leakage is measured, and anything above that bound belongs to a neighbour.
    const double typical = std::max(cutout.along(track, std::max(2 * half_width, 1.0)).ratio() - 1, 1e-9);
    const Leakage leakage = measure_leakage(plan, cutout, track, cell, core_in(chirp));
    const double plain_leak = (plan.stored() ? 3 * cell : 1.25) * std::pow(bin / std::numbers::pi, 2);
    const double leak =
        !plan.stored() && plan.window.empty() ? plain_leak : std::min(leakage.skirt / typical, plain_leak);
    const double widest_lobe = 0.15 * std::pow(bin, 6); // of any window
    const double shoulder = plan.bins_per_value > 1 ? widest_lobe : std::min(leakage.shoulder / typical, widest_lobe);
    SignalModel model{.origin = std::llround(track.start), .rows = {}, .half_widths = {}};
    double total = 0;
    double widest_flank = 0;
    for (std::size_t row = 0; row < cutout.rows(); ++row) {
        const double excess = ridge.excess[row];
        const double beyond_noise = std::max(std::min(typical, excess), excess - 3 / std::sqrt(plan.row_gamma_shape()));
        model.rows.push_back(
            {static_cast<float>(track.at(to_double(row)) + ridge.offsets[row] - to_double(model.origin)),
             static_cast<float>(excess * 1.001), static_cast<float>(leak * beyond_noise),
             static_cast<float>(shoulder * beyond_noise)});
        SignalModel::Row& added = model.rows.back();
        for (const std::size_t side : {0U, 1U})
            added.flanks[side] = flank_of(plan, cutout, row, added, to_double(model.origin) + added.offset,
                                          core_in(chirp), side == 0 ? -1 : 1);
        widest_flank = std::max<double>(widest_flank, std::ranges::max(added.flanks));
        total += beyond_noise;
    }
    for (std::size_t in = 0; in < plan.chirps.size(); ++in)
        model.half_widths.push_back(static_cast<float>(core_in(in)));

    // The model ends where the skirts of all rows add up to a fifth of the noise's standard deviation.
    const double ratio = 5 * total * std::sqrt(plan.row_gamma_shape() / to_double(cutout.rows()));
    const double reach = std::max({widest_flank, std::sqrt(leak * ratio), std::pow(shoulder * ratio, 1.0 / 6)});
    model.radius = static_cast<std::int32_t>(std::ranges::max(model.half_widths) + 2 * bin +
                                             std::min(reach, 4 * to_double(plan.margin)));
    return model;
}

} // namespace ozma::drift
