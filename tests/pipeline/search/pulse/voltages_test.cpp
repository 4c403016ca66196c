#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/run/search_plan.hpp"
#include "pipeline/stages/dm_plan/dm_plan.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

#include <numbers>
#include <random>

namespace ozma::test {
namespace {

// Scaled so that its signs, with noise of power 1, hold this energy of it on average.
Samples sized_for_signs(Samples wave, double energy) {
    double size = std::sqrt(energy);
    for (int round = 0; round < 4; ++round) {
        double amplitude = 0;
        for (const std::complex<float> x : wave)
            amplitude +=
                (std::erf(size * x.real()) * x.real() + std::erf(size * x.imag()) * x.imag()) / std::numbers::sqrt2;
        size *= std::sqrt(energy) / amplitude;
    }
    for (std::complex<float>& x : wave)
        x *= static_cast<float>(size);
    return wave;
}

TEST_CASE("95% of pulses in one-bit data are found at twice the threshold's energy, with the right time and DM",
          "[slow]") {
    // Each is searched for near its DM, at the threshold of a search of all the pulses from DM 50 to 830.
    constexpr unsigned pulses = 100;
    constexpr std::size_t samples = 32768;
    constexpr double reach = 25;
    const double sweep = Tuning{}.sweep();
    const double log_chance = std::log(0.01 / (pulses * samples * 780 * sweep));
    std::mt19937 random(1);
    const auto between = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
    unsigned right = 0;
    for (unsigned i = 0; i < pulses; ++i) {
        const Dispersed pulse{between(50, 830), between(2000, 16000), std::round(std::pow(500, i / (pulses - 1.0))), 1};
        Voltages voltages(1, samples, i);
        const Samples wave =
            sized_for_signs(wave_of(pulse, samples, {}, i), 2 * (sum_threshold(pulse.width, log_chance) - pulse.width));
        std::ranges::transform(wave, voltages.samples, voltages.samples.begin(), std::plus{});
        const double near = std::max(reach * pulse.width / 100, 3.0);
        const double low = pulse.dm - near * between(0.5, 1.5);
        const SearchResult result =
            search_pulses(voltages, {.dm_min = low, .dm_max = low + 2 * near, .max_width_s = 204.8e-6}, Format::cs1, {},
                          {.false_alarms = 0.01 / pulses * 2 * near / 780});
        right += faults(result, {pulse}).empty() ? 1U : 0U;
    }
    CHECK(right >= 95);
}

TEST_CASE("a blind search finds each pulse once, in either sideband and at either sign of DM") {
    const Tuning tuning{.sideband = GENERATE(Sideband::upper, Sideband::lower)};
    const std::vector<Dispersed> pulses{
        {140.3, 5000.5, 1, 90}, {-61, 20000, 12, 150}, {20, 30000, 100, 400}, {90, 45000, 400, 700}};
    const SearchResult result =
        search_pulses(with_pulses(Voltages(2), pulses, tuning), {.dm_min = -70, .dm_max = 150}, Format::cs8, tuning);
    REQUIRE(faults(result, pulses) == no_faults);
    for (const Candidate& candidate : result.candidates) {
        CHECK(candidate.frequency_hz == Approx(tuning.top_hz).epsilon(1e-12));
        CHECK(candidate.flags == (*candidate.dm < 0 ? std::vector{Flag::rfi} : std::vector<Flag>{}));
    }
}

TEST_CASE("the filter is exact: a long sweep in a wide band comes back to one sample, and the FFT grows for it") {
    const Tuning tuning{.center_hz = 40e6, .rate_hz = 2e6, .top_hz = 41e6};
    const Dispersed pulse{0.2, 9000, 1, 1e5};
    REQUIRE(pulse.dm * tuning.sweep() > 100000);
    std::string said;
    MemoryRecording recording(with_pulses(Voltages(4), {pulse}, tuning));
    tuning.describe(recording.info);
    const SearchResult result = search(
        recording,
        {.searches = {"pulse"},
         .own = ByType::of(PulseSettings{.dm_min = 0.2, .dm_max = 0.2, .max_width_s = 1e-4, .keep_interference = true}),
         .execution = {.device = {DeviceChoice::Kind::cpu}}},
        {.notice = [&](const std::string& line) { said += line; }});
    CHECK_CONTAINS(said, "262144 points");
    REQUIRE(faults(result, {pulse}, tuning.sweep()) == no_faults);
    CHECK(*result.candidates[0].width_s == 0.5e-6);
    CHECK(result.candidates[0].power > 0.97 * pulse.energy / (1 + pulse.energy / 131072));
}

TEST_CASE("a pulse on the border of a block, a frame or a chunk is one candidate") {
    const PulseSettings settings{.dm_min = 99, .dm_max = 101, .max_width_s = 1e-3};
    Voltages voltages(64);
    MemoryRecording noise(voltages, Format::cs1);
    Tuning{}.describe(noise.info);
    const Axes axes(noise.info, 32768);
    const dispersed::DmPlan plan(dispersed::Band(axes, axes.runs()[0]), settings, 1);
    REQUIRE(plan.chunks() == 2);

    std::vector<Dispersed> pulses;
    const std::size_t step = plan.coherent->step;
    for (const auto& [border, width] : {std::pair{10 * dispersed::block_hop, 1.0},
                                        {40 * dispersed::block_hop + 2 * step, 90},
                                        {5 * step, 2},
                                        {7 * step, 60},
                                        {9 * step, 600},
                                        {plan.octaves[0].length * plan.octaves[0].bin * 3, 150},
                                        {plan.chunk_samples, 40}}) {
        const Dispersed own{100, 4096 - 50 * Tuning{}.sweep(), width, 100 + 30 * std::sqrt(width)};
        const Samples wave = wave_of(own, 8192);
        std::transform(wave.begin(), wave.end(), &voltages.samples[border - 4096], &voltages.samples[border - 4096],
                       std::plus{});
        pulses.push_back({own.dm, own.time + to_double(border) - 4096, width});
    }
    const SearchResult result = search_pulses(voltages, settings);
    CHECK(faults(result, pulses) == no_faults);
    CHECK(search_pulses(voltages, settings, Format::cf32, {}, {.execution = {.threads = 1}}).candidates ==
          result.candidates);
}

// Four channels of two polarizations, each with an eighth of the pulse.
std::unique_ptr<Recording> four_channels(const Dispersed& pulse, Sideband sideband, std::size_t samples) {
    std::vector<Voltages> streams;
    for (unsigned stream = 0; stream < 8; ++stream) {
        const unsigned channel = stream / 2;
        const Tuning tuning{1420e6 + (channel - 1.5) * (sideband == Sideband::upper ? 1e6 : -1e6), 1e6, 1422e6,
                            sideband};
        streams.push_back(
            with_pulses(Voltages(1, samples, stream), {{pulse.dm, pulse.time, pulse.width, pulse.energy / 8}}, tuning)
                .scale(1 + stream));
    }
    auto recording = std::make_unique<MemoryRecording>(streams, 2);
    Tuning{1420e6, 1e6, 1422e6, sideband}.describe(recording->info);
    return recording;
}

const double four_channels_sweep = Tuning{1420e6, 4e6}.sweep() / 4;

TEST_CASE("channels are dedispersed within and summed across, so a pulse too faint for any one is found") {
    const Dispersed pulse{300, 3000, GENERATE(1.0, 30.0), 140};
    const SearchResult result = search_pulses(*four_channels(pulse, GENERATE(Sideband::upper, Sideband::lower), 16384),
                                              {.dm_min = 280, .dm_max = 330});
    REQUIRE(faults(result, {pulse}, four_channels_sweep) == no_faults);
    CHECK(result.candidates[0].frequency_hz == Approx(1422e6).epsilon(1e-12));
    CHECK(*result.candidates[0].width_s <= 3e-6 * pulse.width);
}

TEST_CASE("pulses are found in real samples") {
    // A complex channel at half the rate, moved up to the positive frequencies.
    const Tuning tuning{.sideband = GENERATE(Sideband::upper, Sideband::lower)};
    const Dispersed pulse{200, 4000, 3, 150};
    Voltages stream(1);
    const Samples wave = wave_of(pulse, 16384, tuning);
    Voltages doubled(1);
    for (std::size_t n = 0; n < 32768; ++n)
        doubled.samples[n] = n % 2 == 0 ? wave[n / 2] : 0;
    doubled.filter([](double cycles) { return std::abs(cycles) < 0.25 ? 2 : 0; });
    for (std::size_t n = 0; n < 32768; ++n)
        stream.samples[n] += doubled.samples[n] * std::pow(std::complex(0.0F, 1.0F), static_cast<int>(n % 4));
    MemoryRecording recording({stream}, 1, false);
    tuning.describe(recording.info);
    recording.info.sample_rate_hz *= 2;
    CHECK(faults(search_pulses(recording, {.dm_min = 190, .dm_max = 210}), {pulse}) == no_faults);
}

TEST_CASE("a very bright pulse is one candidate, and is not masked") {
    const Dispersed pulse{120, 30000, GENERATE(1.0, 30.0, 500.0), GENERATE(1e4, 1e8)};
    const SearchResult result = search_pulses(with_pulses(Voltages(4), {pulse}), {.dm_min = 90, .dm_max = 130},
                                              GENERATE(Format::cf32, Format::cs1));
    REQUIRE(faults(result, {pulse}) == no_faults);
    // The widest has only a few trial DMs in this range, and so lies beside an end of it.
    const std::vector<Flag>& flags = result.candidates[0].flags;
    CHECK((flags.empty() || (*result.candidates[0].width_s > 1e-4 && flags == std::vector{Flag::edge})));
    CHECK(result.candidates[0].sigma > 25);
    CHECK(result.outcomes.at<pulse::Outcome>().share.masked_fraction() <
          0.05); // of where it rings at the edges of the band
    if (result.axes.recording().bits() > 1)
        CHECK(result.candidates[0].power * *result.candidates[0].width_s * 2.5e6 > 0.6 * pulse.energy);
}

TEST_CASE("a faint pulse within the sweep of a bright one is found, where samples do not clip") {
    const std::vector<Dispersed> pulses{{400, 20000, 4, 8000}, {400, 25000, 4, 150}};
    CHECK(faults(search_pulses(with_pulses(Voltages(2), pulses), {.dm_min = 390, .dm_max = 410}), pulses) == no_faults);
}

TEST_CASE("a step in the gain makes no narrow pulses") {
    const Dispersed pulse{120, 30000, 4, 150};
    const SearchResult result = search_pulses(with_pulses(Voltages(16), {pulse}).scale(GENERATE(0.8, 1.25), 9.3),
                                              {.dm_min = 110, .dm_max = 130, .max_width_s = 40e-6});
    CHECK(faults(result, {pulse}) == no_faults);
}

TEST_CASE("a pulse whose DM is too small for the sky is flagged, unless only such DMs are asked for") {
    const Tuning tuning{.center_hz = 200e6, .top_hz = 201.25e6};
    const Voltages voltages = with_pulses(Voltages(1), {{0.1, 9000, 2, 100}}, tuning);
    const auto flags_to = [&](double dm) {
        return search_pulses(voltages, {.dm_max = dm, .min_width_s = 0.8e-6, .max_width_s = 2e-6}, Format::cf32, tuning)
            .candidates.at(0)
            .flags;
    };
    CHECK(flags_to(20) == std::vector{Flag::rfi});
    CHECK(flags_to(0.5).empty());
}

TEST_CASE("radar is masked, its fraction is reported, and a pulse between its bursts is found") {
    const Dispersed pulse{60, 31000, 10, 150};
    const bool tone = GENERATE(false, true);
    Voltages voltages = with_pulses(Voltages(2), {pulse});
    constexpr double length = 250.0 / 32768;
    for (int burst = 0; burst < 10; ++burst) {
        const double start = 0.1 + 0.19 * burst;
        tone ? voltages.tone(5000, 100 * 32768, start, start + length) : voltages.scale(10, start, start + length);
    }
    SearchResult result = search_pulses(voltages, {.dm_max = 70});
    CHECK(drop_interference(result) == 10); // one row for each burst
    CHECK(faults(result, {pulse}) == no_faults);
    CHECK(result.outcomes.at<pulse::Outcome>().share.masked_fraction() > 5 * length);
    CHECK(result.outcomes.at<pulse::Outcome>().share.masked_fraction() < 10 * length);
    CHECK(masked_at(result, 1420.5e6, (0.48 + length / 2) * 32768 / 2.5e6) > 0.1);
    CHECK(masked_at(result, 1419.5e6, 0.57 * 32768 / 2.5e6) == 0);

    const SearchResult kept = search_pulses(voltages, {.dm_max = 70, .keep_interference = true});
    CHECK(kept.outcomes.at<pulse::Outcome>().share.masked_fraction() == 0);
    CHECK(kept.candidates.size() > 5);
}

TEST_CASE("a shaped band, a strong carrier and lost samples neither hide a pulse nor make one") {
    const Dispersed pulse{120, 90000, 10, 150};
    Voltages voltages = with_pulses(Voltages(4), {pulse});
    voltages.filter([](double cycles) { return (1 + 0.8 * std::sin(6 * cycles)) / (1 + std::pow(cycles / 0.42, 40)); });
    voltages.tone(7000.3, 100 * 32768).scale(0, 1, 1.5);
    const SearchResult result = search_pulses(voltages, {.dm_min = 100, .dm_max = 130});
    CHECK(faults(result, {pulse}) == no_faults);
    CHECK(result.outcomes.at<pulse::Outcome>().share.masked_fraction() > 0.002);
}

TEST_CASE("noise in voltages gives no more pulses than are allowed, and not far fewer") {
    constexpr double allowed = 200;
    const SearchResult result = search_pulses(Voltages(8), {.dm_min = 100, .dm_max = 130},
                                              GENERATE(Format::cs1, Format::cf32), {}, {.false_alarms = allowed});
    CHECK(to_double(result.candidates.size()) <= allowed);
    CHECK(to_double(result.candidates.size()) >= allowed / 4);
}

TEST_CASE("wide pulses take coarser steps of DM, and a smaller loss takes finer ones") {
    MemoryRecording recording(Voltages(8), Format::cs1);
    Tuning{}.describe(recording.info);
    const Axes axes(recording.info, 32768);
    const auto plan_for = [&](const PulseSettings& settings) {
        return dispersed::DmPlan(dispersed::Band(axes, axes.runs()[0]), settings, 1);
    };
    const dispersed::DmPlan usual = plan_for({});
    CHECK(usual.coherent->boxcars.front().stride == 1);
    CHECK(usual.coherent->boxcars.back().stride >= 16);
    CHECK(usual.octaves.front().trials.size() < usual.dm_trials() / 30);
    CHECK(usual.octaves.back().trials.size() < usual.octaves.front().trials.size() / 8);
    CHECK(plan_for({.snr_loss = 0.025}).dm_trials() > 2 * usual.dm_trials());
    CHECK(plan_for({.snr_loss = 0.025}).boxcars().size() > 2 * usual.boxcars().size());
    CHECK(plan_for({.min_width_s = 20e-6}).dm_trials() < usual.dm_trials() / 10);

    const dispersed::DmPlan astropulse =
        plan_for({.dm_min = -834, .dm_max = 834, .dm_step = 0.0587, .max_width_s = 204.8e-6});
    CHECK(astropulse.dm_trials() == 28416);
    CHECK(astropulse.coherent->size == 32768);
    CHECK(astropulse.boxcars().back().width == 512);
}

TEST_CASE("an impulse midway between two DMs loses the stated fraction") {
    const double loss = GENERATE(0.03, 0.1, 0.2);
    const double step = dispersed::Grid(loss).coherent_sweep_step(1) / Tuning{}.sweep();
    // With no sweep left over, its middle would be on a sample.
    const Dispersed pulse{50, 8000 - 25 * Tuning{}.sweep(), 1, 1e5};
    const Voltages voltages = with_pulses(Voltages(2), {pulse});
    const auto power_at = [&](double dm) {
        const Candidate best =
            search_pulses(voltages, {.dm_min = dm, .dm_max = dm, .max_width_s = 0.4e-6}).candidates.at(0);
        return best.power;
    };
    CHECK(1 - power_at(50 + step / 2) / power_at(50) == Approx(loss).margin(0.01));
}

TEST_CASE("OpenCL finds the pulses that FFTW does, in one-bit samples and in several channels", "[slow]") {
    const std::vector<Dispersed> pulses{{55, 2000, 1, 100}, {52, 7000, 40, 400}, {58, 12000, 300, 900}};
    const Voltages voltages = with_pulses(Voltages(3), pulses);
    const PulseSettings settings{.dm_min = 50, .dm_max = 60};
    const SearchResult host = search_pulses(voltages, settings, Format::cs1);
    const SearchResult device = search_pulses(voltages, settings, Format::cs1, {}, verified_on_opencl);
    CHECK(device.verified);
    REQUIRE(faults(device, pulses) == no_faults);
    for (std::size_t i = 0; i < pulses.size(); ++i) {
        CHECK(device.candidates[i].sigma == Approx(host.candidates.at(i).sigma).epsilon(1e-4));
        CHECK(*device.candidates[i].dm == Approx(*host.candidates.at(i).dm).epsilon(1e-4));
    }

    const Dispersed pulse{300, 3000, 2, 200};
    const PulseSettings near{.dm_min = 298, .dm_max = 303};
    CHECK(faults(search_pulses(*four_channels(pulse, Sideband::lower, 32768), near, verified_on_opencl), {pulse},
                 four_channels_sweep) == no_faults);
    // One channel's two polarizations go through the fine trials together.
    SearchSettings top = verified_on_opencl;
    top.selection.channels = {{0, 1}};
    CHECK(faults(search_pulses(*four_channels({300, 3000, 2, 800}, Sideband::lower, 32768), near, top), {pulse},
                 four_channels_sweep / 4) == no_faults);
}

TEST_CASE("of many captures' pulses, no more than --max-candidates are held, and those are the strongest") {
    constexpr std::size_t captures = 6;
    constexpr std::size_t size = 32768;
    std::vector<Dispersed> pulses;
    for (std::size_t i = 0; i < captures; ++i)
        pulses.push_back({30, to_double(i * size + 9000), 4, 100 * std::pow(2, i * 5 % captures)});
    MemoryRecording recording(with_pulses(Voltages(captures), pulses));
    Tuning{}.describe(recording.info);
    for (std::size_t i = 1; i < captures; ++i)
        recording.info.captures.push_back({i * size, to_double(i), 0});
    const ExecutionOptions execution{.device = {DeviceChoice::Kind::cpu}};
    const SearchPlan plan(recording, {.searches = {"pulse"},
                                      .max_candidates = 2,
                                      .own = ByType::of(PulseSettings{.dm_min = 29, .dm_max = 31}),
                                      .execution = execution});
    const JobFindings findings = plan.scan({}, execution, {}, {});
    CHECK(findings.own.at<pulse::PulseFindings>().candidates.size() == 2);
    const SearchResult result = plan.conclude(findings, execution);
    REQUIRE(result.candidates.size() == 2);
    CHECK(result.candidates[0].first_sample / size == 1);
    CHECK(result.candidates[1].first_sample / size == 2);
    CHECK(result.truncated);
    CHECK_CONTAINS(result.warnings.at(0), "raise --max-candidates");
}

} // namespace
} // namespace ozma::test
