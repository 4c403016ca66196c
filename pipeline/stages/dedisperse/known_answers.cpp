#include "pipeline/stages/dedisperse/known_answers.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/stages/dedisperse/checks.hpp"
#include "pipeline/stages/dedisperse/downsampling_chain.hpp"
#include "pipeline/stages/dedisperse/filters.hpp"
#include "pipeline/stages/spectra/test_input.hpp"

namespace ozma::dispersed {
namespace {

void search_made_up_spectra(fft::Device& device) {
    Band band;
    band.stored = true;
    band.sample_s = 1e-3;
    band.samples = 64;
    for (std::size_t channel = 0; channel < 35; ++channel)
        band.channels.push_back({0, channel, 1400e6 - 1e6 * to_double(channel), -1e6});
    band.arrange();
    const DmPlan plan(band, {.dm_max = 50, .max_width_s = 8e-3}, 1);
    const DedispersionTables tables(plan);
    Chunk chunk{0, band.samples, std::vector(band.channels.size(), Level{1, 0, 1})};
    chunk.power.resize(band.channels.size() * plan.chunk_samples);
    fill_with_random_samples(fft::cf32, std::as_writable_bytes(std::span(chunk.power)));

    const std::unique_ptr<Dedisperser> checked =
        with_checks(make_device_dedisperser(device, plan, tables), plan, tables, Checks::all, 1);
    DownsamplingChain chain(plan, tables, {plan, tables}, *checked, 1, {[](std::span<const Event>) {}, {}});
    chain.add(chunk);
    chain.finish();
}

// Noise in which boxcars of all widths cross.
Chunk made_up_voltages(const DmPlan& plan) {
    constexpr float overstated_gamma_shape = 4; // which lowers the limits
    constexpr std::size_t weight_bins = 16;
    const fft::Transform transform = frame_transform(plan, false);
    Chunk chunk{0, plan.coherent->step, std::vector(plan.band.channels.size(), Level{overstated_gamma_shape, 1, 1})};
    chunk.frames = 1;
    chunk.voltages = {{false, 0, plan.band.streams()}};
    chunk.bytes = random_frames(transform, plan.band.streams());
    const double power =
        to_double(transform.format.parts() * transform.size * plan.coherent->size * plan.band.polarizations) / 3;
    for (std::size_t i = 0; i < plan.band.streams() * weight_bins; ++i)
        chunk.weights.push_back(static_cast<float>(std::sqrt((0.5 + to_double(i % 3) / 2) / power)));
    return chunk;
}

} // namespace

void test_series_kernels(const Backend& backend) {
    if (fft::Device* const device = backend.device.get())
        as_known_answer_test([&] { search_made_up_spectra(*device); });
}

void test_filters(Dedisperser& checked, const DmPlan& plan) {
    as_known_answer_test([&] { checked.take(made_up_voltages(plan)); });
}

} // namespace ozma::dispersed
