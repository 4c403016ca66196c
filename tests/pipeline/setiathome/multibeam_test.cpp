// Whole searches, of simulated units and of real ones.
#include "pipeline/run/search.hpp"
#include "pipeline/setiathome/compare.hpp"
#include "pipeline/setiathome/prefiltered_search.hpp"
#include "pipeline/setiathome/sah.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"
#include "tests/support/files.hpp"
#include "tests/support/real_data.hpp"
#include "tests/support/work_unit.hpp"

#include <algorithm>

namespace ozma::test {
namespace {

using multibeam::Kind;
using multibeam::Signal;
using multibeam::SignalSet;

constexpr DeviceChoice::Kind cpu = DeviceChoice::Kind::cpu;
constexpr DeviceChoice::Kind opencl = DeviceChoice::Kind::opencl;

SearchResult search_text(const std::string& text, DeviceChoice::Kind device = cpu, bool verify = false) {
    SearchResult result = search(*Scratch().open("unit", text),
                                 {.searches = {"multibeam"}, .execution = {.device = {device}, .verify = verify}});
    REQUIRE((result.device == "FFTW") == (device == cpu));
    return result;
}

void check_same(const SignalSet& a, const SignalSet& b) {
    CHECK(a.reported.size() == b.reported.size());
    CHECK((a.reported == b.reported));
    CHECK((a.best == b.best));
}

// Both back ends must give the same bits.
SignalSet findings_of(const WorkUnit& unit, bool verify = false) {
    SignalSet found = search_text(unit.text()).outcomes.at<multibeam::Outcome>().findings;
    check_same(search_text(unit.text(), opencl, verify).outcomes.at<multibeam::Outcome>().findings, found);
    return found;
}

// The best, which must also be reported.
Signal best_of(WorkUnit unit, Kind kind) {
    const SignalSet found = findings_of(unit.set("max_signals", "1000")); // it shows at many chirp rates
    Signal best = found.best[kind].value();
    CHECK(std::ranges::count(found.reported, best) > 0);
    return best;
}

bool within(double t, double first, double length) {
    return t >= first && t < first + length;
}

// With thresholds so low that noise gives hundreds of signals of every kind.
WorkUnit crowded_unit() {
    WorkUnit unit;
    unit.set("max_signals", "10000")
        .set("spike_thresh", "11.5")
        .set("autocorr_thresh", "6")
        .set("triplet_thresh", "4.3");
    unit.set("pulse_thresh", "9").set("gauss_null_chi_sq_thresh", "1.55").set("gauss_peak_power_thresh", "2");
    return unit;
}

TEST_CASE("a unit of noise has best signals, and none to report", "[slow]") {
    const SignalSet found = findings_of(WorkUnit());
    CHECK(found.reported.empty());
    CHECK(found.best[Kind::spike].value().peak_power == Approx(16).margin(4));
    CHECK(found.best[Kind::autocorr].value().peak_power == Approx(10).margin(3));
    CHECK(found.best[Kind::gaussian].value().chisqr <= 1.42);
    CHECK(found.best[Kind::pulse].value().snr < found.best[Kind::pulse].value().thresh);
    CHECK_FALSE(found.best[Kind::triplet]);
}

TEST_CASE("a drifting burst is a spike at its rate, frequency, time and place in the sky", "[slow]") {
    const double drift = GENERATE(16, -16) * 0.333 / 64;
    const double offset_hz = GENERATE(100, -300);
    const Signal spike =
        best_of(WorkUnit().tone(offset_hz, drift, [](double t) { return within(t, 64, 8) ? 50 : 0; }), Kind::spike);
    CHECK(spike.fft_len == 8192);
    CHECK(spike.peak_power == Approx(400 / (1 + 400.0 / 2048)).epsilon(0.25)); // it raises its own baseline
    CHECK(spike.chirp_hz_per_s == Approx(drift).margin(0.011));
    CHECK(spike.detection_frequency_hz - WorkUnit::base_hz == Approx(offset_hz + 68 * drift).margin(0.07));
    CHECK(spike.detection_frequency_hz - spike.frequency_hz == Approx(68 * spike.chirp_hz_per_s));
    CHECK((spike.time_jd - WorkUnit::start_jd) * 86400 == Approx(68).margin(1e-3));
    CHECK(spike.ra_h == Approx(-0.01 + 0.02 * 68 / 86.4).margin(1e-6));
    CHECK(spike.dec_deg == Approx(10 + 68 / 86.4));
}

TEST_CASE("an echo is an autocorrelation at its delay") {
    const Signal signal = best_of(WorkUnit().echo(40.5, 48, 0.5, 0.15), Kind::autocorr);
    CHECK(signal.delay_s == 1); // the cosine transform counts a delay in half samples
    CHECK(signal.time_s == 44);
    CHECK(signal.frequency_hz == WorkUnit::base_hz);
}

TEST_CASE("a source that crosses the beam is a Gaussian") {
    const double sigma = 0.05 / 2.35482 / 0.45 * 64;
    const auto beam = [&](double t) { return 4.5 * std::exp(-0.693 * std::pow((t - 61) / 2 / sigma, 2)); };
    const Signal signal = best_of(WorkUnit(2).tone(200, 0, beam), Kind::gaussian);
    CHECK(signal.fft_len == 2048);
    CHECK(signal.detection_frequency_hz - WorkUnit::base_hz == Approx(200).margin(0.25));
    CHECK(signal.time_s == Approx(61).margin(2.1));
    CHECK(signal.sigma == Approx(sigma));
    CHECK(signal.peak_power / signal.mean_power == Approx(9).epsilon(0.35));
    CHECK(signal.pot.size() == 64);
}

TEST_CASE("three evenly spaced bursts are a triplet") {
    const auto bursts = [](double t) {
        return within(t, 30, 1 / 32.0) || within(t, 32, 1 / 32.0) || within(t, 34, 1 / 32.0) ? 1000 : 0;
    };
    const Signal signal = best_of(WorkUnit().tone(96, 0, bursts), Kind::triplet);
    CHECK(signal.fft_len == 32);
    CHECK(signal.frequency_hz == WorkUnit::base_hz + 96);
    CHECK(signal.period_s == 2);
    CHECK(signal.time_s == 32 + 1 / 64.0);
}

TEST_CASE("a train of bursts, each lost in the noise, is a pulse at its period") {
    const double period_s = GENERATE(11 / 32.0, 16 / 32.0, 27 / 32.0);
    const auto train = [&](double t) { return within(t, 50, 14) && std::fmod(t, period_s) < 1 / 32.0 ? 160 : 0; };
    const Signal signal = best_of(WorkUnit().tone(-160, 0, train), Kind::pulse);
    CHECK(signal.fft_len == 32);
    CHECK(signal.frequency_hz == WorkUnit::base_hz - 160);
    CHECK(signal.period_s == Approx(period_s).epsilon(0.01));
    CHECK(signal.time_s == Approx(57).margin(4));
    CHECK(signal.pot.size() == static_cast<std::size_t>(signal.len_prof));
}

TEST_CASE("a device's scores lead to every one of hundreds of signals, however the telescope moves", "[slow]") {
    const auto [angle, limit] =
        GENERATE(table<std::string, std::string>({{"0.45", "0.04"}, {"0.01", "0.04"}, {"1.5", "1"}}));
    const bool drift_scan = angle == "0.45";
    CAPTURE(angle);
    const SignalSet found =
        findings_of(crowded_unit().set("true_angle_range", angle).set("chirp_limit", limit), drift_scan);
    for (const auto& [name, kind] : multibeam::kind_names) {
        const auto count = std::ranges::count(found.reported, kind, &Signal::kind);
        CAPTURE(name, count);
        CHECK((count >= 3) == (kind != Kind::gaussian || drift_scan));
    }
}

TEST_CASE("a device with little local memory folds from global memory", "[slow]") {
    const auto recording =
        Scratch().open("unit", crowded_unit().set("true_angle_range", "0").set("analysis_fft_lengths", "32").text());
    const multibeam::Unit unit(*recording->info.unit_header);
    const multibeam::Table table(unit);
    const multibeam::PreparedUnit prepared(unit, table, smoothed(unit, first_samples(*recording, 0, unit.samples)));
    multibeam::StageTimes times;
    multibeam::Progress progress{multibeam::Tally(unit.max_signals)};
    search_with_prefilter(*test_device({.limits = {{8192, 256}}}), prepared, table.pairs.size(), 2, false, progress);
    const SignalSet& found = progress.tally.findings();
    CHECK(std::ranges::count(found.reported, Kind::pulse, &Signal::kind) > 0);
    check_same(found, multibeam::Examiner(prepared, FftwEffort::estimate)
                          .examine(table.pairs.at(0), multibeam::Scope::everything(), times));
}

TEST_CASE("signals come in the order of SETI@home's client, and an overflow keeps the first") {
    const std::vector<Signal> all =
        search_text(crowded_unit().text()).outcomes.at<multibeam::Outcome>().findings.reported;
    CHECK(std::ranges::is_sorted(all, {}, [](const Signal& s) {
        const bool by_frame = s.kind == Kind::spike || s.kind == Kind::autocorr;
        return std::tuple(std::abs(s.chirp_hz_per_s), s.chirp_hz_per_s < 0, s.fft_len,
                          by_frame                   ? 0
                          : s.kind == Kind::gaussian ? 1
                                                     : 2,
                          by_frame ? s.time_s : static_cast<double>(s.bin), s.segment_start,
                          s.kind == Kind::autocorr || s.kind == Kind::pulse);
    }));

    const std::size_t most = GENERATE(1U, 30U, 200U);
    REQUIRE(all.size() > most);
    const WorkUnit unit = crowded_unit().set("max_signals", std::to_string(most));
    check_same(findings_of(unit), {{all.begin(), all.begin() + static_cast<std::ptrdiff_t>(most)}});
    CHECK(search_text(unit.text()).truncated);
}

TEST_CASE("a spectrum gives as many spikes as the unit allows, highest first") {
    WorkUnit unit;
    unit.set("analysis_fft_lengths", "8192").set("chirp_limit", "0").set("spikes_per_spectrum", "2");
    for (const double hz : {10, 30, 20})
        unit.tone(hz, 0, [&](double t) { return t < 8 ? hz * hz / 10 : 0; });
    std::vector<Signal> found = findings_of(unit).reported;
    std::erase_if(found, [](const Signal& signal) { return signal.kind != Kind::spike; });
    REQUIRE(found.size() == 2);
    CHECK(found[0].frequency_hz == WorkUnit::base_hz + 30);
    CHECK(found[1].frequency_hz == WorkUnit::base_hz + 20);
}

TEST_CASE("silence has no signals at all, and one click in it is no fault of the device") {
    std::string text = WorkUnit().set("max_signals", "100000").set("chirp_limit", "0.01").text();
    const std::size_t first = text.find("binary\">") + 8;
    std::fill_n(&text[first], 2 * 131072, '\0');
    for (const DeviceChoice::Kind device : {cpu, opencl})
        check_same(search_text(text, device).outcomes.at<multibeam::Outcome>().findings, {});
    text[first + 100001] = 100;
    check_same(search_text(text, opencl, true).outcomes.at<multibeam::Outcome>().findings,
               search_text(text).outcomes.at<multibeam::Outcome>().findings);
}

TEST_CASE("a header that the search cannot follow is refused by the element at fault") {
    const auto [tag, value] = GENERATE(table<std::string, std::string>({{"nsamples", "100000"},
                                                                        {"true_angle_range", "-1"},
                                                                        {"beam_width", "0"},
                                                                        {"coords", ""},
                                                                        {"analysis_cfg", ""},
                                                                        {"spike_thresh", "nan"},
                                                                        {"pulse_thresh", "1e9"},
                                                                        {"triplet_thresh", "0"},
                                                                        {"gauss_pot_length", "63"},
                                                                        {"analysis_fft_lengths", "1048576"},
                                                                        {"analysis_fft_lengths", "36"},
                                                                        {"chirp_resolution", "1e-8"},
                                                                        {"chirp_limit", "1e12"},
                                                                        {"bsmooth_boxcar_length", "16384"},
                                                                        {"pot_overlap_factor", "1"},
                                                                        {"max_signals", "0"},
                                                                        {"pulse_min", "many"}}));
    const std::string text = WorkUnit().set(tag, value).text();
    CHECK_REFUSED(search_text(text), "<" + tag + ">");
}

std::string real_unit(const std::string& name) {
    return read_file(real_data() / "setiathome" / (name + ".wu"));
}

SignalSet published(const std::string& name) {
    return multibeam::read_sah(real_data() / "setiathome" / (name + ".result.sah")).findings;
}

void check_matches(const SignalSet& found, const SignalSet& expected) {
    const multibeam::Comparison comparison = multibeam::compare(found, expected);
    CAPTURE(comparison.differences);
    CHECK(comparison.differences.empty());
    CHECK(comparison.worst_power < 1e-3);
    REQUIRE(found.reported.size() == expected.reported.size());
    for (std::size_t i = 0; i < found.reported.size(); ++i) // and in the same order
        CHECK(multibeam::compare({{found.reported[i]}}, {{expected.reported[i]}}).differences.empty());
}

TEST_CASE("a real unit with a lower chirp limit gives the published signals below it", "[slow]") {
    if (skipped())
        return;
    const auto [name, limit, count] = GENERATE(table<std::string, double, std::size_t>(
        {{"reference_v8", 1.1, 3}, {"gbt_HIP74235", 0.7, 1}, {"arecibo_12fe07ac", 0.9, 1}, {"PG0395_v8", 1.9, 1}}));
    SignalSet expected{published(name).reported};
    std::erase_if(expected.reported,
                  [most = limit](const Signal& signal) { return std::abs(signal.chirp_hz_per_s) > most; });
    REQUIRE(expected.reported.size() == count);
    check_matches({search_text(with_element(real_unit(name), "chirp_limit", std::to_string(limit)))
                       .outcomes.at<multibeam::Outcome>()
                       .findings.reported},
                  expected);
}

TEST_CASE("every real unit gives its published result on a GPU") {
    if (skipped())
        return;
    if (!test_device()->is_gpu()) {
        std::cout << "SKIPPED: there is no GPU\n";
        return;
    }
    const std::string name =
        GENERATE("PG0009_v8", "PG0395_v8", "PG0444_v8", "reference_v8", "arecibo_10jn08ab", "arecibo_12fe07ac",
                 "arecibo_13ap08ab", "arecibo_21no18aa", "gbt_HIP3311", "gbt_HIP74235");
    CAPTURE(name);
    check_matches(search_text(real_unit(name), opencl).outcomes.at<multibeam::Outcome>().findings, published(name));
}

} // namespace
} // namespace ozma::test
