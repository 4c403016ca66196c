#include "config/job_file.hpp"
#include "pipeline/output/csv.hpp"
#include "pipeline/output/hdf5.hpp"
#include "pipeline/run/agreement.hpp"
#include "pipeline/run/packed_samples.hpp"
#include "pipeline/run/search.hpp"
#include "pipeline/run/unit_packing.hpp"
#include "pipeline/run/unit_result.hpp"
#include "pipeline/setiathome/sah.hpp"
#include "pipeline/storage/draft_file.hpp"
#include "tests/support/beam.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/examples.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/stored_state.hpp"
#include "tests/support/wide_band.hpp"

#include <numeric>
#include <random>

namespace ozma::test {
namespace {

std::vector<std::byte> unit_results_hdf5(const UnitHead& head, const SearchPlan& plan, const JobFindings& findings) {
    const StoredUnit stored = stored_unit(head, plan, findings);
    return results_hdf5(conclude_unit(plan, findings, head.label.part, {}), "", &stored);
}

struct Killed : std::exception {};

// Ends a part's scan at every third checkpoint, and goes on from that.
JobFindings scan_with_stops(const SearchPlan& plan, Part part, const ExecutionOptions& execution, std::size_t& stops) {
    const Scratch folder;
    for (std::size_t offered = 0;; ++stops)
        try {
            return plan.scan(part, execution,
                             {.folder = folder.path(),
                              .identity = [] { return "unit"; },
                              .resume = true,
                              .is_due = [&] { return ++offered % 3 == 0; },
                              .saved = [] { throw Killed(); }},
                             {.warning = [](const std::string& warning) { FAIL(warning); }});
        } catch (const Killed&) {
            REQUIRE(offered < 1000);
        }
}

// Each unit gets nothing but its packed file, and its findings go through their stored form. With `stops`, its work is
// interrupted too.
SearchResult in_units(Recording& recording, const SearchSettings& settings, std::size_t count,
                      std::size_t* stops = nullptr) {
    const Scratch folder;
    const SearchPlan plan(recording, settings);
    if (recording.info.spectra)
        recording.info.spectra->noise = plan.stream().noise;
    const UnitPacker packer(plan, count, settings.execution, {});
    JobFindings all = plan.no_findings();
    for (UnitLabel label{1, {0, count, true}}; label.part.index < count; ++label.part.index) {
        DraftFile file(folder / "samples");
        const std::uint32_t sum = packer.pack(label, [&](std::span<const std::byte> bytes) { file.write(bytes); });
        file.publish();
        const std::unique_ptr<Recording> packed = open_packed_samples(folder / "samples", label, sum);
        const SearchPlan own_plan(*packed, settings);
        const JobFindings own = stops != nullptr ? scan_with_stops(own_plan, label.part, settings.execution, *stops)
                                                 : own_plan.scan(label.part, settings.execution, {}, {});
        const std::vector<std::byte> image = unit_results_hdf5({label, "", packed->info}, plan, own);
        plan.merge(all, UnitResult(ResultsReader(image)).read_findings(plan), label.part);
    }
    plan.refine(all, settings.execution, {});
    return plan.conclude(std::move(all), settings.execution);
}

void check_same(const SearchResult& result, const SearchResult& whole, double rounding) {
    const Agreement agreement = agreement_of(Comparable(result), Comparable(whole), {"it", "the whole"});
    for (const std::string& difference : agreement.differences)
        FAIL_CHECK(difference);
    CHECK(agreement.close_calls == 0);
    CHECK(agreement.worst_power <= rounding);
    if (rounding == 0)
        CHECK(candidates_csv(result.candidates) == candidates_csv(whole.candidates));
    CHECK(result.warnings == whole.warnings);
    if (whole.outcomes.find<pulse::Outcome>() != nullptr)
        CHECK(result.outcomes.at<pulse::Outcome>().share.masked_fraction() ==
              Approx(whole.outcomes.at<pulse::Outcome>().share.masked_fraction()));
    if (whole.outcomes.find<multibeam::Outcome>() != nullptr) {
        CHECK((result.outcomes.at<multibeam::Outcome>().findings.reported ==
               whole.outcomes.at<multibeam::Outcome>().findings.reported));
        CHECK((result.outcomes.at<multibeam::Outcome>().findings.best ==
               whole.outcomes.at<multibeam::Outcome>().findings.best));
    }
}

// The others set --memory, which goes by a process of their own.
const std::vector<std::string> plain_jobs{"peaks",  "tracks", "voltage pulses", "stored pulses",
                                          "pulsar", "binary", "work unit",      "everything"};

struct Opened {
    explicit Opened(const std::string& fil) : recording(folder.open("a.fil", fil)) {
        job.search.execution.device.kind = DeviceChoice::Kind::cpu;
    }
    explicit Opened(const TestJob& test) : job(read_job(test.write(folder))), recording(open_recording(job.input)) {}

    Scratch folder;
    JobSettings job;
    std::unique_ptr<Recording> recording;
};

// Ends each run just after so many checkpoints, and counts the runs.
SearchResult with_stops(
    const Opened& opened, const std::function<std::size_t()>& checkpoints, std::size_t& runs,
    const std::function<void(SearchSettings&)>& change = [](SearchSettings&) {}) {
    SearchSettings settings = opened.job.search;
    for (runs = 1;; ++runs) {
        std::size_t left = checkpoints();
        change(settings);
        try {
            return search(*opened.recording, settings, {},
                          {.folder = opened.folder / "out",
                           .identity = [] { return "job"; },
                           .resume = true,
                           .is_due = [&] { return --left == 0; },
                           .saved = [] { throw Killed(); }});
        } catch (const Killed&) {
            REQUIRE(runs < 100);
        }
    }
}

TEST_CASE("each search's units merge into the whole job's result", "[slow]") {
    const TestJob& test = test_job(GENERATE(from_range(plain_jobs)));
    INFO(test.name);
    const Opened opened(test);
    const SearchResult whole = search(*opened.recording, opened.job.search);
    std::set<Kind> kinds;
    for (const Candidate& candidate : whole.candidates)
        kinds.insert(candidate.kind);
    CHECK(kinds == test.kinds);
    for (const std::size_t count : {test.units, std::size_t{7}}) {
        INFO(count << " units");
        check_same(in_units(*opened.recording, opened.job.search, count), whole, 1e-5);
    }
}

TEST_CASE("units that carry series give the whole job's result over several captures, even if they are stopped",
          "[slow]") {
    using Searches = std::vector<std::string>;
    const Searches searches = GENERATE(Searches{"pulsar"}, Searches{"pulse", "pulsar"}, Searches{"peaks", "pulsar"});
    INFO(searches.front());
    constexpr std::size_t spectra = 100000;
    SurveyBeam beam(spectra, 16, 4);
    beam.add({0.031, 30, 0.05, 600}).add({4.1e-3, 20, 0.1, 25, 3000}).add({0.43, 25, 0.02, 25});
    beam.add({.period_s = 20, .dm = 35, .duty = 1e-4, .snr = 30, .phase = 0.1});
    beam.add({3, 4}, [](double time_s) { return time_s > 3 && time_s < 3.01 ? 50 : 0; });
    Opened opened(beam.fil());
    std::vector<Capture>& captures = opened.recording->info.captures;
    for (const std::uint64_t first : {spectra * 2 / 5, spectra * 3 / 4}) {
        captures.push_back(captures.front());
        captures.back().first_sample = first;
        captures.back().start_s = to_double(first) * SurveyBeam::spectrum_s + to_double(captures.size());
    }
    SearchSettings& settings = opened.job.search;
    settings.searches = searches;
    settings.own.put(PulseSettings{.dm_min = 10, .dm_max = 40, .max_accel_m_s2 = 5000});
    const SearchResult whole = search(*opened.recording, settings);
    INFO(periodic_rows(whole));
    CHECK(std::ranges::count(whole.candidates, Kind::periodic, &Candidate::kind) >= 8);

    std::size_t stops = 0;
    const SearchResult merged = in_units(*opened.recording, settings, 3, &stops);
    CHECK(stops >= 6);
    check_same(merged, whole, 1e-5);
    CHECK(merged.valid_spectra == whole.valid_spectra);
    const pulse::Outcome& outcome = merged.outcomes.at<pulse::Outcome>();
    CHECK(outcome.searched_s == Approx(beam.duration_s()));
    CHECK(outcome.masks.value().values == whole.outcomes.at<pulse::Outcome>().masks.value().values);
}

TEST_CASE("a unit of series with any few bytes changed, and its checksum put right, is refused or searched") {
    Opened opened(SurveyBeam(12000, 4, 1).fil());
    SearchSettings& settings = opened.job.search;
    settings.searches = {"pulsar"};
    settings.own.put(PulseSettings{.dm_max = 10, .min_period_s = 0.05, .max_accel_m_s2 = 0});
    const SearchPlan plan(*opened.recording, settings);
    opened.recording->info.spectra->noise = plan.stream().noise;
    const UnitLabel label{1, {0, 1, true}};
    std::string whole;
    static_cast<void>(UnitPacker(plan, 1, settings.execution, {}).pack(label, [&](std::span<const std::byte> bytes) {
        whole.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    }));
    whole.resize(whole.size() - sizeof(std::uint32_t));
    const auto is_searched = [&](const std::string& body) {
        const std::uint32_t sum = checksum(body);
        try {
            const auto packed = open_packed_samples(opened.folder.write("unit", body + bytes_of(sum)), label, sum);
            static_cast<void>(SearchPlan(*packed, settings).scan(label.part, settings.execution, {}, {}));
            return true;
        } catch (const InputError&) {
            return false;
        }
    };
    CHECK(is_searched(whole));
    CHECK_FALSE(is_searched(whole.substr(0, whole.size() - 1)));

    std::size_t data_size = 0;
    {
        const std::uint32_t sum = checksum(whole);
        const auto packed = open_packed_samples(opened.folder.write("unit", whole + bytes_of(sum)), label, sum);
        data_size = preparation_in(*packed)->data.at(0).bytes.size();
    }
    const std::size_t first_series = whole.size() - data_size;
    const auto with = [&](std::size_t place, const std::string& bytes) {
        return std::string(whole).replace(place, bytes.size(), bytes);
    };
    CHECK_FALSE(is_searched(with(first_series, bytes_of(-1.0))));
    CHECK_FALSE(is_searched(with(first_series + sizeof(double), bytes_of(std::nanf("")))));
    Draws draws(1);
    for (int round = 0; round < 40; ++round) {
        const std::size_t start = round % 2 == 0 ? whole.find("\x89HDF") : first_series;
        static_cast<void>(is_searched(with(start + draws.below(whole.size() - 4 - start),
                                           bytes_of(static_cast<std::uint32_t>(draws.below(1ULL << 32))))));
    }
}

// With 20 spectra a lane has two tiles, and with 4 its reader finishes it.
TEST_CASE("a band whose lanes are finished early gives the same result whole, in units and with stops", "[slow]") {
    constexpr std::size_t lanes = 5;
    const std::size_t spectra = GENERATE(4U, 20U);
    const Opened opened(wide_band(lanes, spectra));
    const SearchResult whole = search(*opened.recording, opened.job.search);
    for (std::size_t lane = 0; lane < lanes; ++lane)
        for (const auto& signal :
             {std::tuple(Kind::line, lane, 1000 * (lane + 1)), {Kind::spike, lane, 1000 * (lane + 1) + 500}})
            CHECK(std::ranges::count(whole.candidates, signal, [](const Candidate& own) {
                      return std::tuple(own.kind, own.channel, own.bin);
                  }) == 1);
    CHECK(whole.candidates.size() <= 2 * lanes + 1);

    SearchSettings last_lane = opened.job.search;
    last_lane.selection.channels = {{lanes - 1, lanes}};
    const std::vector<float> mean = ResultsReader(results_hdf5(whole, "")).row("mean_spectrum", lanes - 1);
    const std::vector<float> alone = search(*opened.recording, last_lane).mean_spectrum;
    REQUIRE(mean.size() == alone.size());
    // The noise is measured anew, so a few other bins may pass for blanks.
    CHECK(std::inner_product(mean.begin(), mean.end(), alone.begin(), 0, std::plus{},
                             [](float a, float b) { return std::abs(a - b) < 0.01F ? 0 : 1; }) < 2000);

    std::size_t runs = 0;
    check_same(with_stops(
                   opened, [&] { return spectra == 4 ? 3U : 9U; }, runs),
               whole, 0);
    CHECK(runs == 2);
    check_same(in_units(*opened.recording, opened.job.search, 2), whole, 1e-5);
}

TEST_CASE("each search goes on from any of its checkpoints, to the very same candidates", "[slow]") {
    const TestJob& test = test_job(GENERATE(from_range(plain_jobs)));
    INFO(test.name);
    const Opened opened(test);
    std::size_t offers = 0;
    const SearchResult whole = search(*opened.recording, opened.job.search, {},
                                      {.folder = opened.folder / "out", .is_due = [&] { return ++offers == 0; }});
    std::mt19937 random(1);
    std::size_t runs = 0;
    check_same(with_stops(
                   opened, [&] { return 1 + random() % (1 + offers / 8); }, runs),
               whole, 0);
    CHECK(runs > std::min<std::size_t>(offers, 4));
    CHECK(offers >= (test.name == "tracks" ? 1 : 2));
}

TEST_CASE("one device goes on from another's checkpoint", "[slow]") {
    const Opened opened(test_job(GENERATE("peaks", "voltage pulses", "work unit")));
    const SearchResult whole = search(*opened.recording, opened.job.search);
    std::size_t runs = 0;
    DeviceChoice::Kind kind = DeviceChoice::Kind::opencl;
    const SearchResult result = with_stops(
        opened, [&] { return opened.job.search.has("multibeam") && kind == DeviceChoice::Kind::cpu ? 40U : 1U; }, runs,
        [&](SearchSettings& settings) {
            settings.execution.device.kind = kind;
            kind = kind == DeviceChoice::Kind::cpu ? DeviceChoice::Kind::opencl : DeviceChoice::Kind::cpu;
        });
    check_same(result, whole, 1e-4);
    CHECK_CONTAINS(result.device, " and FFTW");
}

TEST_CASE("several devices share a job", "[slow]") {
    const Opened opened(test_job(GENERATE("peaks", "pulsar", "voltage pulses")));
    SearchSettings shared = opened.job.search;
    shared.execution.more_devices = {{DeviceChoice::Kind::opencl}, {DeviceChoice::Kind::cpu}};
    const SearchResult result = search(*opened.recording, shared);
    check_same(result, search(*opened.recording, opened.job.search), 1e-4);
    CHECK_CONTAINS(result.device, "FFTW and ");
}

TEST_CASE("a unit that overflows does so at the same signal in parts") {
    const Opened opened(test_job("work unit"));
    const SearchResult all = search(*opened.recording, opened.job.search);
    const std::string limit = std::to_string(all.candidates.size() * 2 / 3);
    const auto recording = opened.folder.open(
        "limited", replaced(read_file(opened.folder / "input"), "<max_signals>10000", "<max_signals>" + limit));
    const SearchResult whole = search(*recording, opened.job.search);
    REQUIRE(whole.outcomes.at<multibeam::Outcome>().overflowed);
    check_same(in_units(*recording, opened.job.search, 5), whole, 0);
}

TEST_CASE("packed samples stand for a recording of any format") {
    const Format format = GENERATE(Format::cu8, Format::cs1, Format::vdif, Format::guppi, Format::mark5b, Format::dada,
                                   Format::sigmf, Format::wav);
    if (skipped_without(format))
        return;
    Example example = random_example(format, GENERATE(1U, 2U, 3U));
    const Scratch folder;
    example.settings.files = {folder.write("input", example.bytes)};
    example.settings.format = format;
    const auto recording = open_recording(example.settings);
    const SearchSettings settings{
        .fft_size = 8, .false_alarms = 100, .execution = {.device = {DeviceChoice::Kind::cpu}}};
    check_same(in_units(*recording, settings, 3), search(*recording, settings), 1e-6);
}

TEST_CASE("packed samples keep what was lost as lost, and a unit of channels carries only those") {
    std::string frames;
    for (std::uint32_t number = 0; number < 40; ++number)
        for (std::uint32_t thread = 0; thread < 2; ++thread)
            frames += VdifFrame{.number = number,
                                .thread = thread,
                                .payload = random_bytes(1024, 2 * number + thread),
                                .invalid = number == 7 + 20 * thread}
                          .bytes();
    const Scratch folder;
    const auto lossy = folder.open("a.vdif", frames, 1024 * 100);
    const SearchSettings settings{.fft_size = 256, .execution = {.device = {DeviceChoice::Kind::cpu}}};
    const SearchResult whole = search(*lossy, settings);
    CHECK(whole.valid_spectra == std::vector<std::uint64_t>{156, 156});
    check_same(in_units(*lossy, settings, 2), whole, 0);

    const auto channels = folder.open("a.raw", guppi_block(random_bytes(4 * 4 * 4096), {{"OBSNCHAN", "4"}}));
    const Extents second = SearchPlan(*channels, settings).extents_of({1, 4, true});
    CHECK(second.bytes() == 4 * 4096);
    CHECK(second.of(1).size() == 1);
}

TEST_CASE("findings with any few bytes changed are refused or concluded, and never crash") {
    const Opened opened(test_job("everything"));
    SearchSettings settings = opened.job.search;
    settings.fft_size = 64;
    const SearchPlan plan(*opened.recording, settings);
    const Part part{0, 1, true};
    JobFindings own = plan.scan(part, settings.execution, {}, {});
    StoredState stored([&](State& state) { plan.store(state, own); });
    const std::vector<std::string> names = stored.names();
    std::mt19937 random(1);
    std::size_t refused = 0;
    for (std::size_t round = 0; round < 600; ++round) {
        const std::string& name = names[round % names.size()];
        const std::vector<std::byte> sound = stored.bytes_of(name);
        std::vector<std::byte> changed = sound;
        changed[random() % changed.size()] = static_cast<std::byte>(round / names.size() % 2 == 0 ? random() : 0xFF);
        stored.replace(name, changed);
        const std::string error = error_of<InputError>([&] {
            JobFindings read = plan.no_findings();
            plan.store(*stored.open(), read);
            static_cast<void>(conclude_unit(plan, read, part, settings.execution));
        });
        refused += error == "no error" ? 0U : 1U;
        stored.replace(name, sound);
    }
    CHECK(refused > 30);
}

} // namespace
} // namespace ozma::test
