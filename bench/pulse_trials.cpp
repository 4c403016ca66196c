// The coherent trials of an Astropulse-sized job, beside a chain around cuFFT.
#include "bench/peer.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/stages/dedisperse/checks.hpp"
#include "pipeline/stages/dedisperse/downsampling_chain.hpp"

namespace ozma::bench {
namespace {

using namespace dispersed;

DmPlan astropulse_plan(std::optional<double> dm_step) {
    constexpr double rate_hz = 2.5e6;
    Band band;
    band.channels = {{0, 0, 1420e6 - rate_hz / 2, rate_hz}};
    band.format = fft::cs1;
    band.fraction_below_zero = 0.5;
    band.sample_s = 1 / rate_hz;
    band.samples = std::uint64_t{1} << 34; // more than a timing takes
    band.arrange();
    return {band, {.dm_min = -834, .dm_max = 834, .dm_step = dm_step, .max_width_s = 512 / rate_hz}, 0.01};
}

} // namespace

double ozma_trial_seconds(fft::Device& device, std::optional<double> dm_step) {
    const DmPlan plan = astropulse_plan(dm_step);
    const DedispersionTables tables(plan);
    const Backend backend = Backend::on({&device, [](const fft::Device*) {}});
    Chunk chunk = made_up_voltages(plan, backend, plan.coherent->frames, 1);
    chunk.weights.assign(
        1024, static_cast<float>(std::sqrt(0.5) / to_double(plan.coherent->size))); // so that nothing crosses
    with_checks(make_device_dedisperser(device, plan, tables, 1), plan, tables, Checks::sampled, 1)->take(chunk);

    const std::unique_ptr<Dedisperser> stage = make_device_dedisperser(device, plan, tables, 1);
    DownsamplingChain chain(plan, tables, {plan, tables}, *stage, 1, {[](std::span<const dispersed::Event>) {}, {}});
    const double seconds = seconds_per_launch([&] {
        chain.add(chunk);
        chunk.first_sample += chunk.samples;
    });
    return seconds / to_double(plan.dm_trials() * plan.chunk_samples);
}

} // namespace ozma::bench
