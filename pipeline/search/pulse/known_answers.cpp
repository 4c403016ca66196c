#include "pipeline/search/pulse/known_answers.hpp"

#include "pipeline/backend/test_input.hpp"
#include "pipeline/number.hpp"
#include "pipeline/search/pulse/cascade.hpp"
#include "pipeline/search/pulse/checks.hpp"
#include "pipeline/search/pulse/filters.hpp"

namespace ozma::pulse {
namespace {

void search_made_up_spectra(fft::Device& device) {
    Band band;
    band.stored = true;
    band.tick_s = 1e-3;
    band.ticks = 64;
    for (std::size_t channel = 0; channel < 35; ++channel)
        band.channels.push_back({0, channel, 1400e6 - 1e6 * real(channel), -1e6});
    band.arrange();
    const Plan plan(band, {.dm_max = 50, .max_width_s = 8e-3}, 1);
    const Forest forest(plan);
    Chunk chunk{0, band.ticks, std::vector(band.channels.size(), Level{1, 0, 1})};
    chunk.power.resize(band.channels.size() * plan.chunk_ticks);
    fill_with_random_samples(fft::cf32, std::as_writable_bytes(std::span(chunk.power)));

    const std::unique_ptr<Dedisperser> checked =
        with_checks(make_device_dedisperser(device, plan, forest), plan, forest, Checks::all, 1);
    Cascade cascade(plan, forest, {plan, forest}, *checked, 1, {[](std::span<const Event>) {}, {}});
    cascade.add(chunk);
    cascade.finish();
}

// Noise in which boxcars of all widths cross.
Chunk made_up_voltages(const Plan& plan) {
    constexpr float overstated_shape = 4; // which lowers the limits
    constexpr std::size_t weight_bins = 16;
    const fft::Transform transform = frame_transform(plan, false);
    Chunk chunk{0, plan.coherent->step, std::vector(plan.band.channels.size(), Level{overstated_shape, 1, 1})};
    chunk.frames = 1;
    chunk.voltages = {{false, 0, plan.band.streams()}};
    chunk.bytes = random_frames(transform, plan.band.streams());
    const double power =
        real(transform.format.parts() * transform.size * plan.coherent->size * plan.band.polarizations) / 3;
    for (std::size_t i = 0; i < plan.band.streams() * weight_bins; ++i)
        chunk.weights.push_back(static_cast<float>(std::sqrt((0.5 + real(i % 3) / 2) / power)));
    return chunk;
}

} // namespace

void test_series_kernels(const Backend& backend) {
    if (fft::Device* const device = backend.opencl_device())
        as_known_answer_test([&] { search_made_up_spectra(*device); });
}

void test_filters(Dedisperser& checked, const Plan& plan) {
    as_known_answer_test([&] { checked.take(made_up_voltages(plan)); });
}

} // namespace ozma::pulse
