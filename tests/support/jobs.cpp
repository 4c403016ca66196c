#include "tests/support/jobs.hpp"

#include "pipeline/core/number.hpp"
#include "tests/support/beam.hpp"
#include "tests/support/tracks.hpp"
#include "tests/support/work_unit.hpp"

namespace ozma::test {
namespace {

// Four tiles of 4096 spectra. The line is too weak for any one of them.
void write_peaks(const Scratch& folder) {
    Voltages voltages(16384, 64);
    voltages.tone(5, 60, 4094, 4098).tone(-9, 60, 8191, 8193).tone(14, 60, 12285, 12291, 0.5).tone(20, 0.07);
    folder.write("input", voltages.packed(Format::cs8));
}

// Tracks start on the borders of four units, and a bright one throws its ghosts across the middle.
void write_tracks(const Scratch& folder) {
    Voltages voltages(24, 8192);
    for (const double border : {-2048, 0, 2048})
        for (int i = -4; i <= 4; ++i)
            voltages.tone(border + 47.3 * i, border == 0 && i == 1 ? 3000 : 6, 0, 24, i % 2 == 0 ? 0.7 : -0.45);
    folder.write("input", voltages.packed(Format::cs8));
}

// Its memory holds only a part of the band at a time.
void write_stored_tracks(const Scratch& folder) {
    constexpr std::size_t bins = 1 << 19;
    Spectra spectra(16, bins, 2);
    for (std::size_t i = 1; i < 64; ++i)
        spectra.line(to_double(i * bins / 64) + (i % 3 == 0 ? 0 : -7), i % 2 == 0 ? 0.9 : -0.3, i == 32 ? 1000 : 4);
    folder.write("input", spectra.fil());
}

// Too long for one track, so that it is summed in segments.
void write_long_tracks(const Scratch& folder) {
    folder.write("input", Spectra(9000, 512, 4).line(100, 0.011, 0.3).line(400, -0.02, 0.4).fil());
}

// Three chunks of 64 frames of 30240 samples.
void write_voltage_pulses(const Scratch& folder) {
    Voltages voltages(128);
    constexpr std::size_t chunk = 64 * 30240;
    for (const auto& [place, width] :
         {std::pair{chunk, 3.0}, {chunk + 9000, 700}, {2 * chunk, 200}, {2 * chunk - 6000, 40}}) {
        const Samples wave = wave_of({100, 4096 - 50 * Tuning{}.sweep(), width, 150 + 40 * std::sqrt(width)}, 8192);
        std::transform(wave.begin(), wave.end(), &voltages.samples[place - 4096], &voltages.samples[place - 4096],
                       std::plus{});
    }
    folder.write("input", voltages.packed(Format::cs1));
}

// Five chunks of 16384 spectra, on a level that wanders.
void write_stored_pulses(const Scratch& folder) {
    Dynamic spectra(70000, 16);
    for (const int chunk : {1, 2, 3, 4})
        spectra.pulse({200, 16384.0 * chunk - 8, std::pow(2.5, chunk), 18});
    spectra.add({0, 70000}, {0, 16}, [](std::size_t spectrum) { return std::sin(to_double(spectrum) / 9000); });
    folder.write("input", spectra.fil());
}

// The pulsar lies on the border between two units' DMs.
void write_pulsar(const Scratch& folder) {
    folder.write("input", Dynamic(36000, 16).pulse({100, 100, 6, 25}, 337.7).pulse({150, 16380, 4, 16}).fil());
}

// The fast pulsar lies on the border between two units' DMs, and the slow one is folded.
void write_binary(const Scratch& folder) {
    SurveyBeam beam(40000, 16, 3);
    folder.write("input", beam.add({4.1e-3, 16, 0.1, 20, 30000}).add({0.31, 25, 0.02, 20}).fil());
}

void write_work_unit(const Scratch& folder) {
    WorkUnit unit;
    unit.set("max_signals", "10000").set("spike_thresh", "13").set("autocorr_thresh", "7").set("triplet_thresh", "5.3");
    unit.set("pulse_thresh", "11").set("gauss_null_chi_sq_thresh", "1.65").set("gauss_peak_power_thresh", "2");
    folder.write("input", unit.text());
}

void write_everything(const Scratch& folder) {
    Voltages voltages = with_pulses(Voltages(8), {{30, 100000, 4, 200}});
    folder.write("input", voltages.tone(1000, 8).tone(3000, 20, 0, 8, 0.3).tone(-5000, 100, 3, 4).packed(Format::cs8));
}

} // namespace

std::filesystem::path TestJob::write(const Scratch& folder) const {
    write_input(folder);
    return folder.write("job.yaml", "input: input\ndevice: cpu\n" + settings);
}

const TestJob& test_job(std::string_view name) {
    static const std::string band = "sample_rate: 2.5MHz\ncenter_frequency: 1420MHz\n";
    static const std::vector<TestJob> jobs{
        {"peaks",
         4,
         {Kind::spike, Kind::line},
         write_peaks,
         "format: cs8\nsample_rate: 64\nfft_size: 64\nfalse_alarms: 1"},
        {"tracks",
         4,
         {Kind::drift},
         write_tracks,
         "format: cs8\nsample_rate: 8192\nsearch: drift\nresolution: 1\nmax_drift: 1"},
        {"stored tracks",
         4,
         {Kind::drift},
         write_stored_tracks,
         "search: drift\nmax_drift: 1\nmemory: 150MB\nthreads: 1"},
        {"long tracks",
         5,
         {Kind::drift},
         write_long_tracks,
         "search: drift\nmax_drift: 0.025\nmemory: 100MB\nthreads: 1"},
        {"voltage pulses",
         3,
         {Kind::pulse},
         write_voltage_pulses,
         band + "format: cs1\nsearch: pulse\ndm_min: 99\ndm_max: 101\nmax_width: 1ms"},
        {"stored pulses", 5, {Kind::pulse}, write_stored_pulses, "search: pulse\ndm_max: 400\nfalse_alarms: 20"},
        {"pulsar",
         2,
         {Kind::pulse, Kind::periodic},
         write_pulsar,
         "search: pulse\ndm_max: 200\nmin_period: 0.15\nmax_period: 0.7"},
        {"binary",
         2,
         {Kind::periodic},
         write_binary,
         "search: pulsar\ndm_max: 32\nmax_accel: 50000\nzap_range: [49:51]"},
        {"work unit",
         3,
         {Kind::spike, Kind::autocorr, Kind::gaussian, Kind::pulse, Kind::triplet},
         write_work_unit,
         "search: multibeam"},
        {"everything",
         2,
         {Kind::spike, Kind::line, Kind::drift, Kind::pulse},
         write_everything,
         band + "format: cs8\nsearch: [peaks, drift, pulse]\nresolution: 76\nmax_drift: 3000\ndm_min: 28\ndm_max: 32"}};
    return *std::ranges::find(jobs, name, &TestJob::name);
}

} // namespace ozma::test
