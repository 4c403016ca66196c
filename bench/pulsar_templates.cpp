// The templates of an acceleration search of a survey's series, beside a chain around cuFFT.
#include "bench/peer.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/stages/fourier/crossings.hpp"

#include <random>
#include <set>

namespace ozma::bench {
namespace {

using namespace dispersed;

// 268 s at 64 us, up to the Nyquist frequency and 150 m/s^2.
DmPlan survey_plan(std::size_t harmonics) {
    Band band;
    band.channels = {{0, 0, 1400e6, 1e6}};
    band.stored = true;
    band.sample_s = 64e-6;
    band.samples = std::uint64_t{1} << 22;
    band.arrange();
    return {band,
            {.dm_max = 0,
             .min_period_s = 2 * band.sample_s,
             .max_accel_m_s2 = 150,
             .harmonics = harmonics,
             .single_pulses = false,
             .pulsars = true},
            0.01};
}

// Neighbouring trials that share a template are transformed once, and count once.
double transforms_of(const AccelGrid& grid) {
    const std::vector<std::int64_t> slopes = grid.slopes();
    std::size_t count = 0;
    for (std::size_t wedge = 0; wedge < grid.wedges.size(); ++wedge)
        for (std::size_t block = 0; block < grid.blocks(grid.wedges[wedge]); ++block) {
            std::set<std::int64_t> templates;
            for (const std::int64_t slope : std::span(slopes).subspan(wedge * (wedge_trials + 1), wedge_trials))
                templates.insert(AccelGrid::rows_at(slope, block));
            count += templates.size() * grid.oversampling;
        }
    return to_double(count);
}

} // namespace

TemplateSpeed time_ozma_templates(fft::Device& device, std::size_t harmonics) {
    const DmPlan plan = survey_plan(harmonics);
    const FourierTrials trials(plan);
    const AccelGrid& grid = trials.finest();
    std::vector<std::complex<float>> spectrum(grid.bins);
    std::mt19937 random(1);
    std::normal_distribution<float> noise(0, std::sqrt(0.5F));
    std::ranges::generate(spectrum, [&] { return std::complex{noise(random), noise(random)}; });

    PlaneChecks checks{Checker(Checks::sampled)};
    const std::unique_ptr<Plane> checked =
        with_checks(make_device_plane(device, grid, trials.limits()), grid, trials.limits(), checks);
    checked->load(spectrum);
    checked->search(0);

    const std::unique_ptr<Plane> plane = make_device_plane(device, grid, trials.limits());
    plane->load(spectrum);
    const double seconds = seconds_per_launch([&] {
        for (std::size_t wedge = 0; wedge < grid.wedges.size(); ++wedge)
            plane->search(wedge);
    });
    return {seconds / transforms_of(grid), grid.block, grid.hop()};
}

} // namespace ozma::bench
