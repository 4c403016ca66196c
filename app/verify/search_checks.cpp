// Some kernels run only on troubled data, so the recordings here have blanks, steps and bursts beside their signals.
#include "app/verify/checks.hpp"
#include "config/options.hpp"
#include "config/resolved_job.hpp"
#include "pipeline/core/dispersion.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/run/agreement.hpp"
#include "pipeline/run/search.hpp"
#include "pipeline/simulate/recordings.hpp"

#include <cmath>

namespace ozma {
namespace {

constexpr fft::SampleFormat rs8{.bits = 8, .complex = false, .is_signed = true};
constexpr double blank = std::numeric_limits<double>::quiet_NaN();

// A line, a spike, and a stretch in which the noise rises.
std::unique_ptr<Recording> tones_as(const fft::SampleFormat& format) {
    return simulated_voltages({.format = format,
                               .samples = 32 * snr_fft_size,
                               .tones = {{250e3, 8}, {-400e3, 100, 0, 0.105, 0.013}},
                               .pulses = {{0, 3000, 0.3, 0.05}}});
}

std::unique_ptr<Recording> drifting_tones() {
    return simulated_voltages(
        {.sample_rate_hz = 32768, .samples = 16 * snr_fft_size, .tones = {{1000, 8, 1.7}, {-9000, 3000, -0.6}}}, 2);
}

// Two dispersed pulses, and a burst of interference.
std::unique_ptr<Recording> pulses_as(const fft::SampleFormat& format, std::size_t polarizations) {
    const std::vector<Pulse> pulses{{300, 20, 0.02, 50e-6}, {300, 20, 0.035}, {0, 300, 0.01, 20e-6}};
    return simulated_voltages({.format = format, .samples = 4 * snr_fft_size, .pulses = pulses}, polarizations);
}

// Narrow channels of floats, with lines, a hump, a spike, a loud spectrum, a noisier end of the band, and blanks.
std::unique_ptr<Recording> fine_spectra() {
    const FilterbankHeader header{
        .spectra = 128, .channels = 4096, .first_mhz = 1420, .step_mhz = 3e-6, .spectrum_s = 18, .source = {}};
    return simulated_spectra(header, [](std::size_t spectrum, std::size_t channel, double noise) {
        if (spectrum == 40 && channel / 8 == 100)
            return blank;
        const double hump = 2 * std::exp(-std::pow((to_double(channel) - 1200) / 60, 2));
        const double level = channel < 3300 ? noise + hump : 10 + 3 * noise;
        const double lines = (channel == 300 + spectrum / 2 ? 3 : 0) + (channel == 2000 ? 2 : 0);
        return (spectrum == 7 ? 20 + 3 * level : level) + lines + (spectrum == 70 && channel == 3000 ? 12 : 0);
    });
}

// Wide channels of 8 bits, with a dispersed pulse, an undispersed burst, and a stretch of more scatter.
std::unique_ptr<Recording> survey_spectra() {
    const FilterbankHeader header{.spectra = 40000,
                                  .channels = 64,
                                  .bits = 8,
                                  .first_mhz = 1500,
                                  .step_mhz = -4,
                                  .spectrum_s = 1e-3,
                                  .source = {}};
    return simulated_spectra(header, [](std::size_t spectrum, std::size_t channel, double noise) {
        const double late_s = 100 * (delay_s(1500e6 - 4e6 * to_double(channel)) - delay_s(1500e6));
        const bool has_pulse = std::abs(1e-3 * to_double(spectrum) - 1 - late_s) < 2e-3;
        return noise * (spectrum / 256 == 12 ? 2 : 1) + (has_pulse ? 1.5 : 0) + (spectrum / 4 == 500 ? 3 : 0);
    });
}

// A pulsar that is too faint for single pulses.
std::unique_ptr<Recording> pulsar_spectra() {
    const FilterbankHeader header{
        .spectra = 20000, .channels = 4, .first_mhz = 1500, .step_mhz = -50, .spectrum_s = 1e-3, .source = {}};
    return simulated_spectra(header, [](std::size_t spectrum, std::size_t channel, double noise) {
        const double late_s = 30 * (delay_s(1500e6 - 50e6 * to_double(channel)) - delay_s(1500e6));
        return noise + (std::abs(std::remainder(1e-3 * to_double(spectrum) - late_s, 0.1234)) < 3e-3 ? 0.2 : 0);
    });
}

// A pulsar of 7 ms in a tight orbit.
std::unique_ptr<Recording> binary_pulsar() {
    const FilterbankHeader header{
        .spectra = 1U << 16, .channels = 8, .first_mhz = 1400, .step_mhz = -1, .spectrum_s = 250e-6, .source = {}};
    return simulated_spectra(header, [](std::size_t spectrum, std::size_t /*channel*/, double noise) {
        const double time_s = 250e-6 * to_double(spectrum);
        return noise + (std::fmod((time_s - 1e-4 * time_s * time_s) / 7e-3, 1) < 0.15 ? 0.1 : 0);
    });
}

// Long enough for a device to whiten it.
std::unique_ptr<Recording> pulsar_in_red_noise() {
    const FilterbankHeader header{
        .spectra = 1U << 19, .channels = 1, .first_mhz = 1400, .step_mhz = -1, .spectrum_s = 250e-6, .source = {}};
    return simulated_spectra(header, [red = 0.0](std::size_t spectrum, std::size_t /*channel*/, double noise) mutable {
        red += (noise - red) / 100;
        return noise + 3 * red + (spectrum % 101 < 10 ? 0.1 : 0);
    });
}

// With the telescope on one source, a segment is the whole unit, and its tile does not fit in 64 KB of local memory.
std::unique_ptr<Recording> tracking_unit() {
    std::string header = replaced(small_unit_header, "<true_angle_range>0.45", "<true_angle_range>0.01");
    header = replaced(header, "<analysis_fft_lengths>10528", "<analysis_fft_lengths>8");
    return simulated_work_unit(replaced(header, "<chirp_limit>0.1", "<chirp_limit>0"));
}

using Settings = std::map<std::string, std::string>;

struct SmallJob {
    std::string search;
    std::string name;
    std::unique_ptr<Recording> (*make_recording)();
    Settings settings{};
};

const std::vector<SmallJob>& small_jobs() {
    static const Settings narrow_pulses{{"dm_min", "298"}, {"dm_max", "302"}};
    static const Settings wide_pulses{{"dm_min", "200"}, {"dm_max", "400"}, {"min_width", "200us"}};
    static const Settings folds{
        {"dm_min", "20"}, {"dm_max", "40"}, {"min_period", "0.1"}, {"max_period", "0.2"}, {"fold_bins", "64"}};
    static const std::vector<SmallJob> jobs{
        {"peaks", "8-bit voltages", [] { return tones_as(fft::cs8); }},
        {"peaks", "1-bit voltages", [] { return tones_as(fft::cs1); }},
        {"peaks", "real voltages", [] { return tones_as(rs8); }},
        {"peaks", "stored spectra", fine_spectra},
        {"drift", "voltages", drifting_tones, {{"resolution", "1"}, {"max_drift", "2"}}},
        {"drift", "stored spectra", fine_spectra, {{"max_drift", "0.3"}}},
        {"pulse", "8-bit voltages, two polarizations", [] { return pulses_as(fft::cs8, 2); }, narrow_pulses},
        {"pulse", "1-bit voltages", [] { return pulses_as(fft::cs1, 1); }, narrow_pulses},
        {"pulse", "real voltages", [] { return pulses_as(rs8, 1); }, narrow_pulses},
        {"pulse", "voltages, in subbands", [] { return pulses_as(fft::cs8, 2); }, wide_pulses},
        {"pulse", "stored spectra", survey_spectra, {{"dm_max", "150"}}},
        {"pulse", "folding", pulsar_spectra, folds},
        {"pulsar", "a binary", binary_pulsar, {{"dm_max", "5"}, {"max_period", "0.1"}, {"max_accel", "100000"}}},
        {"pulsar", "long blocks", binary_pulsar, {{"dm_max", "1"}, {"max_period", "0.1"}, {"max_accel", "400000"}}},
        {"pulsar", "a long series", pulsar_in_red_noise, {{"dm_max", "0"}, {"max_period", "0.1"}, {"max_accel", "0"}}},
        {"multibeam", "a drift scan", [] { return simulated_work_unit(std::string(small_unit_header)); }},
        {"multibeam", "a tracked source", tracking_unit},
    };
    return jobs;
}

SearchResult result_of(const SmallJob& small, const Recording& recording, const ExecutionOptions& execution,
                       const Observer& observer = {}) {
    JobSettings job;
    job.search.searches = {small.search};
    job.search.execution = execution;
    for (const auto& [key, value] : small.settings)
        option_with_key(key).set(job, {value});
    return search(recording, resolve(job, recording.info).job.search, observer);
}

void check_job(const SmallJob& job, const DeviceChoice& choice, Check& check) {
    const std::unique_ptr<Recording> recording = job.make_recording();
    const Observer observer{.notice = [&](const std::string& line) { check.plans.push_back(line); }};
    const SearchResult found = result_of(job, *recording, {.device = choice, .verify = true}, observer);
    const SearchResult expected = result_of(job, *recording, {.device = {DeviceChoice::Kind::cpu}});
    const Agreement agreement = agreement_of(Comparable(found), Comparable(expected), {"the device", "the host"});
    check.error = agreement.worst_power;
    if (!agreement.differences.empty())
        throw MismatchError(agreement.differences.front());
    check.plans.push_back(counted(agreement.matched, "candidate"));
}

} // namespace

Words checked_searches() {
    Words names;
    for (const SmallJob& job : small_jobs())
        add_once(names, {job.search});
    return names;
}

// Each job opens the device for itself, and its commands' times reach the account when that closes.
void check_search(const DeviceChoice& choice, std::string_view search, const CheckListener& listener) {
    for (const SmallJob& job : small_jobs()) {
        if (job.search != search)
            continue;
        start_timings();
        Check check = run_check({job.search, job.name}, [&](Check& own) { check_job(job, choice, own); });
        for (const StageTimes& stage : timings())
            for (const auto& [kernel, seconds] : stage.device_s)
                check.kernel_s[kernel] += seconds;
        listener(check);
    }
}

} // namespace ozma
