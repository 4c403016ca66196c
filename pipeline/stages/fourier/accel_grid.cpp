#include "pipeline/stages/fourier/accel_grid.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/stages/fold/whitening.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

namespace ozma::dispersed {
namespace {

// The variances of the phase that z = 1 and w = 1 give, in turns^2.
constexpr double z_variance = 1.0 / 720;
constexpr double w_variance = 1.0 / 100800;

// A phase error of variance v leaves exp(-2 pi^2 v) of a harmonic's S/N, and the error is at most half of a step.
double step_for(double loss, double variance) {
    return 2 * std::sqrt(-std::log1p(-loss) / 2 / variance) / std::numbers::pi;
}

// Slopes from -`most` to `most`, whose rays are `step` apart where they end: at `top`, or at the height `reach`.
std::vector<double> rays(double most, double step, double top, double reach) {
    std::vector<double> slopes{0};
    const auto gap = [&] { return step * std::max(1 / top, slopes.back() / reach); };
    while (slopes.back() + gap() / 2 < most)
        slopes.push_back(slopes.back() + gap());
    std::vector<double> all(slopes.size() - 1);
    std::transform(slopes.rbegin(), slopes.rend() - 1, all.begin(), std::negate{});
    all.insert(all.end(), slopes.begin(), slopes.end());
    return all;
}

} // namespace

SpectrumShape::SpectrumShape(const DmPlan& plan, std::size_t octave)
    : bins(PaddedSeries::samples_for(plan.octaves[octave].bins) / 2),
      filled(to_double(plan.band.samples) / to_double(2 * bins * plan.octaves[octave].bin)),
      first_u(to_double(plan.octaves[octave].bin) / 2 / to_double(plan.band.samples) - 0.5) {}

AccelGrid::AccelGrid(const DmPlan& plan, std::size_t octave)
    : SpectrumShape(plan, octave), oversampling(plan.fourier->oversampling()),
      stages(static_cast<std::size_t>(std::bit_width(plan.fourier->harmonics))) {
    const FourierPlan& fourier = *plan.fourier;
    const double samples = to_double(plan.band.samples);
    fundamentals = {std::max<std::size_t>(static_cast<std::size_t>(samples / fourier.period.high / r_of(1)), 1),
                    whole_up(samples / fourier.period.low / r_of(1)) + 1};
    const double top = r_of(to_double(std::min(bins * oversampling, fundamentals.end * fourier.harmonics)));

    // The loss is that of the highest harmonic. All are rounded to templates, which are therefore twice as close.
    z_step = step_for(fourier.loss, z_variance) / 2;
    w_step = step_for(fourier.loss, w_variance) / 2;
    const std::vector<double> drifts = rays(fourier.max_drift, 2 * z_step, top, max_z);
    Spin farthest;
    for (const double bend : rays(fourier.max_bend, 2 * w_step, top, max_w))
        for (std::size_t first = 0; first < drifts.size(); first += wedge_trials) {
            const std::span own = std::span(drifts).subspan(first, std::min(wedge_trials, drifts.size() - first));
            const double steepest = std::max(-own.front(), own.back());
            const double end = 1 / std::max({1 / top, steepest / max_z, std::abs(bend) / max_w});
            wedges.push_back({{own.begin(), own.end()}, bend, static_cast<std::size_t>(std::llround(end / r_of(1)))});
            columns = std::max(columns, wedges.back().columns);
            farthest = {0, std::max(farthest.z, steepest * end), std::max(farthest.w, std::abs(bend) * end)};
        }

    constexpr double tail_bins = 16; // hold all but 1% of a template's energy, beyond its reach
    margin = whole_up(farthest.reach() / filled + tail_bins);
    block = margin <= 256 ? 1024 : 2048;
    margin = fft::divide_up(margin, block / 16) * (block / 16); // so that it is whole points of every work-item
    // The last block's middle may lie beyond the wedge's end.
    const double beyond = r_of(to_double(block * oversampling));
    z_templates = whole_up((farthest.z + drifts.back() * beyond) / z_step);
    w_templates = whole_up((farthest.w + wedges.back().bend * beyond) / w_step);
}

AccelGrid AccelGrid::up_to(double r) const {
    AccelGrid cut = *this;
    cut.columns = whole_up(std::min(r / r_of(1), to_double(columns)));
    for (Wedge& wedge : cut.wedges)
        wedge.columns = std::min(wedge.columns, cut.columns);
    return cut;
}

// The first rows also blank the padding, and give noise the power 1.
std::vector<std::complex<float>> AccelGrid::filters() const {
    const std::size_t in_run = std::min(whole_up(filled * to_double(block)), block);
    std::vector<std::complex<float>> all;
    const auto add_row = [&](Spin spin, double size) {
        for (std::size_t i = 0; i < block; ++i) {
            const double turns = spin.turns_at(first_u + to_double(i) / to_double(block) / filled);
            all.emplace_back(std::polar(i < in_run ? size : 0, -2 * std::numbers::pi * turns));
        }
    };
    for (std::size_t column = 0; column < oversampling; ++column)
        add_row({.r = r_of(to_double(column))}, 1 / std::sqrt(to_double(block * in_run)));
    for (std::size_t row = 0; row <= 2 * w_templates; ++row)
        add_row({.w = (to_double(row) - to_double(w_templates)) * w_step}, 1);
    for (std::size_t row = 0; row <= 2 * z_templates; ++row)
        add_row({.z = (to_double(row) - to_double(z_templates)) * z_step}, 1);
    return all;
}

std::vector<std::int64_t> AccelGrid::slopes() const {
    const double half_hop = r_of(to_double(block_columns())) / 2;
    std::vector<std::int64_t> all;
    for (const Wedge& wedge : wedges) {
        for (std::size_t trial = 0; trial < wedge_trials; ++trial)
            all.push_back(std::llround(-wedge.drift_of(trial) * half_hop / z_step * 0x1p32));
        all.push_back(std::llround(-wedge.bend * half_hop / w_step * 0x1p32));
    }
    return all;
}

// At low frequencies, neighbouring rays use the same templates. Near a threshold, all others are nearly independent.
double AccelGrid::trials(std::size_t stage) const {
    constexpr std::size_t steps = 32;
    const std::size_t first = fundamentals.first << stage;
    const std::size_t end = std::min(pitch(), stage == 0 ? pitch() : fundamentals.end << stage);
    const double step = to_double(end - std::min(first, end)) / steps;
    double all = 0;
    for (std::size_t i = 0; i < steps; ++i) {
        const double column = to_double(first) + (to_double(i) + 0.5) * step;
        double rays = 0;
        Spin most;
        for (const Wedge& wedge : wedges)
            if (column < to_double(wedge.columns)) {
                rays += to_double(wedge.drifts.size());
                most = {0, std::max(most.z, wedge.drifts.back()), std::max(most.w, wedge.bend)};
            }
        most = most.times(r_of(column));
        all += step * std::min(rays, (1 + 2 * most.z / z_step) * (1 + 2 * most.w / w_step));
    }
    return all;
}

} // namespace ozma::dispersed
