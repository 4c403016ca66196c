// The coherent trials of an Astropulse-sized job, beside a chain around cuFFT.
#include "bench/peer.hpp"
#include "pipeline/backend/test_input.hpp"
#include "pipeline/number.hpp"
#include "pipeline/search/pulse/cascade.hpp"
#include "pipeline/search/pulse/checks.hpp"
#include "pipeline/search/pulse/filters.hpp"

namespace ozma::bench {
namespace {

using namespace pulse;

Plan astropulse_plan(std::optional<double> dm_step) {
    constexpr double rate_hz = 2.5e6;
    Band band;
    band.channels = {{0, 0, 1420e6 - rate_hz / 2, rate_hz}};
    band.format = fft::cs1;
    band.share_below_zero = 0.5;
    band.tick_s = 1 / rate_hz;
    band.ticks = std::uint64_t{1} << 34; // more than a timing takes
    band.arrange();
    return {band, {.dm_min = -834, .dm_max = 834, .dm_step = dm_step, .max_width_s = 512 / rate_hz}, 0.01};
}

Chunk random_signs(const Plan& plan) {
    const Coherent& coherent = *plan.coherent;
    Chunk chunk{0, plan.chunk_ticks, {{1, 1, 1}}};
    chunk.frames = coherent.frames;
    chunk.voltages = {{true, 0, chunk.frames}};
    chunk.bytes = random_frames(frame_transform(plan, true), chunk.frames);
    chunk.weights.assign(1024, static_cast<float>(std::sqrt(0.5) / real(coherent.size)));
    return chunk;
}

} // namespace

double ozma_trial_seconds(fft::Device& device, std::optional<double> dm_step) {
    const Plan plan = astropulse_plan(dm_step);
    const Forest forest(plan);
    Chunk chunk = random_signs(plan);
    with_checks(make_device_dedisperser(device, plan, forest), plan, forest, Checks::sampled, 1)->take(chunk);

    const std::unique_ptr<Dedisperser> back_end = make_device_dedisperser(device, plan, forest);
    Cascade cascade(plan, forest, {plan, forest}, *back_end, 1, {[](std::span<const pulse::Event>) {}, {}});
    const double seconds = seconds_per_launch([&] {
        cascade.add(chunk);
        chunk.first_tick += chunk.ticks;
    });
    return seconds / real(plan.dm_trials() * plan.chunk_ticks);
}

} // namespace ozma::bench
