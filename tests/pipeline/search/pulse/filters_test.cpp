// The coherent filters' subbands, and the voltage path on a device.
#include "pipeline/compute/sample_buffer.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/stages/dedisperse/checks.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/troubled.hpp"

#include <numeric>

namespace ozma::test {
namespace {

// A single channel's binned power at one coherent DM, of a frame that holds the wave alone.
std::vector<float> binned_power(const dispersed::DmPlan& plan, const Samples& wave, std::size_t dm) {
    dispersed::Chunk chunk = dispersed::made_up_voltages(plan, {}, 1, 1);
    std::ranges::copy(std::as_bytes(std::span(wave)), chunk.voltages.buffer->to_fill().begin());
    std::ranges::fill(chunk.weights, 1.0F / static_cast<float>(wave.size()));
    const dispersed::DedispersionTables tables(plan);
    const std::unique_ptr<dispersed::Dedisperser> stage = dispersed::make_host_dedisperser(plan, tables, 1);
    stage->take(chunk);
    const std::size_t bin = plan.octaves.front().bin;
    std::vector<float> power =
        stage->read(std::array{IndexRange{dm * plan.chunk_bins(), dm * plan.chunk_bins() + chunk.samples / bin}});
    for (float& value : power)
        value += static_cast<float>(bin);
    return power;
}

TEST_CASE("subbands that share a filter give a pulse the power and the time that the whole channel's filter does") {
    const unsigned seed = GENERATE(range(0U, 12U));
    Draws draws(seed);
    const Tuning tuning{700e6, 2.5e6, 701.25e6, seed % 2 == 0 ? Sideband::upper : Sideband::lower};
    MemoryRecording recording(Voltages(8));
    tuning.describe(recording.info);
    const Axes axes(recording.info, 32768);
    const double width = std::exp2(8 + to_double(draws.below(4)));
    const dispersed::DmPlan plan(dispersed::Band(axes, axes.runs()[0]),
                                 {.dm_min = -draws.between(0, 50),
                                  .dm_max = draws.between(100, 200),
                                  .min_width_s = width / 2.5e6,
                                  .max_width_s = width / 2.5e6},
                                 1);
    const dispersed::Coherent& coherent = *plan.coherent;
    REQUIRE(coherent.filters() < coherent.dms.size());
    dispersed::DmPlan whole = plan;
    whole.coherent->subbands = 1;

    const std::size_t dm = draws.below(coherent.dms.size());
    const double time = to_double(coherent.lead) + draws.between(0.2, 0.8) * to_double(coherent.step);
    const Dispersed pulse{coherent.dms[dm], time - coherent.dms[dm] * tuning.sweep() / 2,
                          width * draws.between(0.3, 0.75), 1e6};
    const Samples wave = wave_of(pulse, coherent.size, tuning, seed);
    // The pulse's power in the narrowest boxcar, and its centre there, in bins.
    const auto measured = [&](const dispersed::DmPlan& own) {
        const std::vector<float> power = binned_power(own, wave, dm);
        const double bin = to_double(plan.octaves.front().bin);
        const auto first = static_cast<std::size_t>(std::lround((time - to_double(coherent.lead) - width / 2) / bin));
        double sum = 0;
        double moment = 0;
        for (std::size_t i = 0; i < plan.octaves.front().widest_bins(); ++i) {
            sum += power.at(first + i);
            moment += power.at(first + i) * to_double(i);
        }
        return std::pair(sum, moment / sum);
    };
    const auto [exact_sum, exact_centre] = measured(whole);
    const auto [sum, centre] = measured(plan);
    INFO("seed " << seed << ": " << coherent.subbands << " subbands, DM " << pulse.dm << ", width " << pulse.width);
    CHECK(exact_sum == Approx(pulse.energy).epsilon(0.01));
    CHECK(sum == Approx(exact_sum).epsilon(0.03));
    CHECK(centre == Approx(exact_centre).margin(0.1));
}

TEST_CASE("OpenCL conditions troubled voltages and filters their subbands as FFTW does", "[slow]") {
    const auto [channels, is_complex] = GENERATE(table<std::size_t, bool>({{2, true}, {16, true}, {1, false}}));
    const auto seed = static_cast<unsigned>(channels);
    Draws draws(seed);
    constexpr double rate_hz = 1e6;
    const double band_hz = rate_hz * to_double(channels);
    const Tuning band{600e6, rate_hz, 600e6 + band_hz / 2};
    const Dispersed pulse{draws.between(30, 50), draws.between(20000, 25000), 100,
                          1500 / std::sqrt(to_double(channels))};
    const double burst = draws.between(0.1, 0.3);
    const double step = draws.between(2.4, 2.6);
    std::vector<Voltages> streams;
    for (unsigned stream = 0; stream < 2 * channels; ++stream) {
        Tuning tuning = band;
        tuning.center_hz += rate_hz * (to_double(stream / 2) - to_double(channels - 1) / 2);
        Voltages& own = streams.emplace_back(with_pulses(Voltages(4, 32768, seed + stream), {pulse}, tuning));
        own.tone(draws.between(1000, 9000), stream == 1 ? 32768 : 0);
        own.scale(6, burst, burst + 0.004).scale(1.5, step).scale(0, 1.7, 1.72);
    }
    MemoryRecording recording(streams, 2, is_complex);
    band.describe(recording.info);
    const PulseSettings settings{.dm_max = 60, .min_width_s = is_complex ? 128e-6 : 512e-6, .max_width_s = 1e-3};
    const SearchResult host = search_pulses(recording, settings);
    const SearchResult device = search_pulses(recording, settings, verified_on_opencl);
    INFO(channels << " channels");
    CHECK(device.verified);
    CHECK(masked_at(device, 600.1e6, (burst + 0.002) * 32768 / rate_hz) > 0);
    REQUIRE(!host.candidates.empty());
    REQUIRE(device.candidates.size() == host.candidates.size());
    for (std::size_t i = 0; i < host.candidates.size(); ++i) {
        CHECK(device.candidates[i].sigma == Approx(host.candidates[i].sigma).epsilon(1e-3));
        CHECK(device.candidates[i].time_s == Approx(host.candidates[i].time_s).epsilon(1e-4));
    }
    SearchResult unflagged = device;
    drop_interference(unflagged);
    // Real parts alone mix the pulse with its mirror image.
    CHECK((!is_complex || faults(unflagged, {pulse}, band.sweep() * to_double(channels)) == no_faults));
}

} // namespace
} // namespace ozma::test
