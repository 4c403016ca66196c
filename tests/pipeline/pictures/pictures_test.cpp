// A picture must show an injected signal where it is, and as strong as it is.
#include "pipeline/pictures/mixer.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/panels.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/tracks.hpp"
#include "tests/support/work_unit.hpp"

#include <numbers>
#include <numeric>

namespace ozma::test {
namespace {

struct Pictured {
    Pictured(const Recording& recording, SearchSettings settings, std::size_t count = default_pictures) {
        settings.execution.device.kind = DeviceChoice::Kind::cpu;
        const SearchResult result = search(recording, settings);
        candidates = result.candidates;
        pictures = pictures_of(result, recording, settings, count);
    }

    [[nodiscard]] const Picture& first(Kind kind) const {
        const auto picture =
            std::ranges::find(pictures, kind, [&](const Picture& one) { return candidates[one.candidate].kind; });
        REQUIRE(picture != pictures.end());
        return *picture;
    }
    [[nodiscard]] const Candidate& candidate(Kind kind) const { return candidates[first(kind).candidate]; }
    [[nodiscard]] const Panel& panel(Kind kind, const std::string& title) const { return panel_in(first(kind), title); }

    std::vector<Candidate> candidates;
    std::vector<Picture> pictures;
};

void check_track(const Pictured& found, double drift_hz_per_s, double duration_s) {
    const Panel& recorded = found.panel(Kind::drift, "As recorded");
    const auto offset_hz = [&](double time_s) { return drift_hz_per_s * (time_s - duration_s / 2); };
    CHECK(share_on(recorded, offset_hz, 3) > 0.9);
    CHECK((recorded.guide[0].x + recorded.guide[3].x) / 2 == Approx(offset_hz(0)).margin(recorded.x.step));
    CHECK(share_on(found.panel(Kind::drift, "Drift removed"), at_zero, 1) > 0.9);
    CHECK(top_of(found.panel(Kind::drift, "Summed along the track")).x == Approx(0).margin(1.01));
}

TEST_CASE("a track is pictured as recorded, and upright and whole with its drift removed") {
    const std::size_t size = GENERATE(1024U, 16384U); // the larger is mixed down first
    const Sideband sideband = GENERATE(Sideband::upper, Sideband::lower);
    const bool complex = GENERATE(true, false);
    const Voltages voltages = Voltages(24, size).tone(200.3, complex ? 40 : 80, 0, 1e18, -2.6);
    MemoryRecording recording({voltages, Voltages(24, size, 2).tone(200.3, complex ? 40 : 80, 0, 1e18, -2.6)}, 2,
                              complex);
    recording.info.center_frequency_hz = 1e9;
    recording.info.sidebands = {sideband};
    const Pictured found(recording, {.searches = {"drift"}, .fft_size = size, .own = ByType::of(DriftSettings{3})});
    check_track(found, sideband == Sideband::upper ? -2.6 : 2.6, 24);
    CHECK(top_of(found.panel(Kind::drift, "Summed along the track")).value == Approx(41).epsilon(0.15));
}

TEST_CASE("a track in stored spectra is pictured, whichever way they run") {
    const double step_hz = GENERATE(1, -1);
    const auto recording = Scratch().open("a.fil", Spectra(32, 4096, 20).line(1000.3, 1.7, 8).fil(step_hz));
    check_track(Pictured(*recording, {.searches = {"drift"}}), 1.7 * step_hz, 32);
}

TEST_CASE("a track is pictured at the tuning that has it, and in spectra with short runs of zeros") {
    Voltages voltages = Voltages(32, 8192).tone(500, 100, 16);
    for (int spectrum = 0; spectrum < 32; ++spectrum)
        voltages.scale(0, spectrum, spectrum + 0.25);
    MemoryRecording recording(voltages);
    recording.info.center_frequency_hz = 1e9;
    recording.info.captures.push_back({16 * 8192, 16, 1000});
    const Pictured found(recording, {.searches = {"drift"}, .fft_size = 8192, .own = ByType::of(DriftSettings{1})}, 1);
    CHECK(top_of(found.panel(Kind::drift, "Summed along the track")).value > 30);
    CHECK_CONTAINS(found.first(Kind::drift).caption, "From 16 spectra");
}

TEST_CASE("mixing keeps what is near its bin, and lets little else fold in") {
    const auto power_of_tone = [](std::int64_t bin) {
        constexpr std::size_t size = 4096;
        constexpr std::size_t step = 16;
        Samples samples;
        for (std::size_t n = 0; n < size; ++n)
            samples.emplace_back(std::polar(1.0 / step, 2 * std::numbers::pi * to_double(bin) * to_double(n) / size));
        Samples mixed(size / step);
        pictures::Mixer(size, -700, step).add(samples, 0, mixed);
        return std::norm(mixed[17]);
    };
    CHECK(power_of_tone(-700) == Approx(1));
    CHECK(power_of_tone(-700 + 16) > 0.97);
    CHECK(power_of_tone(-700 + 256 - 16) < 2.1e-5);
}

TEST_CASE("lines and spikes are pictured at their frequency, time and power, and lost spectra are blank") {
    const MemoryRecording recording(Voltages(64, 1024).tone(-300, 30).tone(100, 200, 20, 21).scale(0, 40, 42));
    const Pictured found(recording, {.fft_size = 1024});
    const Panel& line = found.panel(Kind::line, "Waterfall");
    CHECK(share_on(line, at_zero, 0.1) > 0.95);
    CHECK(std::isnan(line.values.at(40 * line.x.cells)));
    CHECK(std::ranges::count_if(line.values, [](float value) { return std::isnan(value); }) == 2 * 97);
    const std::vector<float>& powers = found.panel(Kind::line, "Power at its frequency").values;
    CHECK(std::reduce(powers.begin(), powers.begin() + 40) / 40 == Approx(31).epsilon(0.15));

    const Top spike = top_of(found.panel(Kind::spike, "Waterfall"));
    CHECK(spike.x == Approx(0).margin(1e-9));
    CHECK(spike.y == Approx(20.5));
    CHECK(spike.value == Approx(found.candidate(Kind::spike).power).epsilon(0.15));
}

void check_pulse(const Pictured& found, double dm, double top_hz) {
    const Candidate& pulse = found.candidate(Kind::pulse);
    const Top profile = top_of(found.panel(Kind::pulse, "Profile"));
    CHECK(std::abs(profile.x) <= *pulse.width_s);
    CHECK(profile.value > 0.4 * *pulse.snr);
    CHECK(profile.value < 1.8 * *pulse.snr);
    const Panel& plane = found.panel(Kind::pulse, "DM and time");
    CHECK(top_of(plane).y == Approx(dm).margin(2 * plane.y->step));
    CHECK(top_of(plane, 0).value < profile.value / 2);
    CHECK(std::abs(top_of(plane, plane.y->cells / 2 + 3).x) < 8 * plane.x.step); // it spreads about its middle
    CHECK(share_on(found.panel(Kind::pulse, "Dedispersed"), at_zero, 3) > 0.8);
    const auto delay = [&](double hz) { return 4148.808e12 * dm * (1 / (hz * hz) - 1 / (top_hz * top_hz)); };
    CHECK(share_on(found.panel(Kind::pulse, "The sweep"), delay, 3) > 0.8);
}

TEST_CASE("a pulse in voltages is pictured with its sweep, its profile and its DM") {
    const Tuning tuning{.sideband = GENERATE(Sideband::upper, Sideband::lower)};
    const Dispersed pulse = GENERATE(Dispersed{200, 20000.3, 2, 3000}, Dispersed{200, 20000, 96, 4000});
    MemoryRecording recording(with_pulses(Voltages(2), {pulse}, tuning));
    tuning.describe(recording.info);
    const SearchSettings settings{.searches = {"pulse"},
                                  .own = ByType::of(PulseSettings{.dm_min = 190, .dm_max = 210})};
    check_pulse(Pictured(recording, settings, 1), 200, tuning.top_hz);
}

TEST_CASE("a pulse is pictured across interleaved channels of voltages") {
    const Dispersed pulse{40, 9000, GENERATE(2.0, 40.0), 1500};
    std::vector<Voltages> streams;
    for (unsigned channel = 0; channel < 4; ++channel)
        streams.push_back(
            with_pulses(Voltages(1, 32768, channel), {pulse}, {1416.25e6 + 2.5e6 * channel, 2.5e6, 1425e6}));
    MemoryRecording recording(streams, 1);
    Tuning().describe(recording.info);
    const SearchSettings settings{.searches = {"pulse"}, .own = ByType::of(PulseSettings{.dm_min = 38, .dm_max = 42})};
    check_pulse(Pictured(recording, settings, 1), 40, 1425e6);
}

TEST_CASE("a pulse in stored spectra is pictured, and the same with any number of threads") {
    const auto recording =
        Scratch().open("a.fil", Dynamic(4096, 128).pulse({300, 2000, 4, 90}).fil(GENERATE(true, false)));
    SearchSettings settings{
        .searches = {"pulse"}, .own = ByType::of(PulseSettings{.dm_max = 500}), .execution = {.threads = 1}};
    const Pictured found(*recording, settings);
    check_pulse(found, 300, 1500e6);
    settings.execution.threads = 3;
    CHECK(Pictured(*recording, settings).panel(Kind::pulse, "DM and time").values ==
          found.panel(Kind::pulse, "DM and time").values);
}

TEST_CASE("a periodic pulse is folded into the middle of its turn, at all times and frequencies") {
    const auto recording = Scratch().open("a.fil", Dynamic(16384, 32).pulse({100, 50, 6, 45}, 213.7).fil());
    const Pictured found(*recording,
                         {.searches = {"pulse"},
                          .own = ByType::of(PulseSettings{.dm_max = 200, .min_period_s = 0.2, .max_period_s = 0.25})},
                         20);
    const Top profile = top_of(found.panel(Kind::periodic, "Folded profile"));
    CHECK(profile.x == Approx(0).margin(0.02));
    CHECK(profile.value == Approx(35).margin(12));
    CHECK(share_on(found.panel(Kind::periodic, "Phase and time"), at_zero, 2) > 0.8);
    CHECK(share_on(found.panel(Kind::periodic, "Phase and frequency"), at_zero, 2) > 0.8);
}

TEST_CASE("each kind of MultiBeam signal is pictured with the power that it was found at") {
    WorkUnit unit; // with thresholds that noise passes
    unit.set("max_signals", "10000").set("spike_thresh", "13").set("autocorr_thresh", "7").set("triplet_thresh", "4.5");
    unit.set("pulse_thresh", "10").set("gauss_null_chi_sq_thresh", "1.55").set("gauss_peak_power_thresh", "2");
    const Pictured found(*Scratch().open("unit", unit.text()), {.searches = {"multibeam"}}, 30);
    const Top spike = top_of(found.panel(Kind::spike, "Spectrum at its time"));
    CHECK(spike.x == Approx(0).margin(1e-9));
    CHECK(spike.value == Approx(found.candidate(Kind::spike).power).epsilon(0.3));
    CHECK(top_of(found.panel(Kind::autocorr, "Autocorrelation")).x ==
          Approx(*found.candidate(Kind::autocorr).period_s));
    CHECK(top_of(found.panel(Kind::autocorr, "Autocorrelation")).value ==
          Approx(found.candidate(Kind::autocorr).power).epsilon(0.01));
    CHECK(top_of(found.panel(Kind::pulse, "Folded profile")).value ==
          Approx(found.candidate(Kind::pulse).power).epsilon(0.3));
    const Panel& fit = found.panel(Kind::gaussian, "The beam's fit");
    CHECK(std::ranges::max(fit.guide, {}, &Point::y).y == Approx(found.candidate(Kind::gaussian).power).epsilon(0.01));
    const Panel& triplet = found.panel(Kind::triplet, "Power at its frequency");
    for (const std::size_t mark : {0U, 6U})
        CHECK(triplet.values.at(triplet.x.nearest_cell(triplet.guide.at(mark).x)) > 3);
}

TEST_CASE("a crowd of one sort of candidate leaves pictures for the others") {
    std::vector<Candidate> candidates(100, {.kind = Kind::drift, .flags = {Flag::zero_drift}});
    candidates[60].flags = {};
    candidates[90] = {.kind = Kind::pulse};
    CHECK(rows_to_picture(candidates, all_rows(candidates), 13) ==
          std::vector<std::size_t>{60, 90, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10});
    CHECK(rows_to_picture(candidates, std::array<std::size_t, 2>{5, 90}, 13) == std::vector<std::size_t>{90, 5});
    CHECK(rows_to_picture(candidates, all_rows(candidates), 0).empty());
}

} // namespace
} // namespace ozma::test
