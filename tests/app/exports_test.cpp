#include "pipeline/core/names.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/output/exported_files.hpp"
#include "pipeline/output/exports/candidate_lists.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/writers.hpp"

#include <cmath>
#include <cstring>
#include <set>

namespace ozma::test {
namespace {

const std::string exported_search = " --search pulse --dm-max 200 --device cpu --pictures 0 ";

// A pulsar of period 0.137 s at DM 60, and a pulse at 3 s and DM 150.
std::string pulsar_and_pulse() {
    return Dynamic(8000, 64).pulse({60, 50, 4, 30}, 137).pulse({150, 3000, 4, 25}).fil();
}

std::set<std::string> names_starting(const std::filesystem::path& folder, const std::string& start) {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder))
        if (entry.path().filename().string().starts_with(start))
            names.insert(entry.path().filename());
    return names;
}

Row first_of_kind(const std::filesystem::path& folder, const std::string& kind) {
    for (const Row& row : read_csv(folder / "candidates.csv"))
        if (row.at("kind") == kind)
            return row;
    FAIL("no row of kind " << kind << " in " << folder);
    return {};
}

// The series whose DM is nearest to this row's.
std::string series_for(const std::filesystem::path& folder, const Row& row) {
    return std::ranges::min(names_starting(folder, "series_DM"), {}, [&](const std::string& name) {
        return std::abs(std::stod(name.substr(9)) - number(row, "dm"));
    });
}

std::vector<float> samples_in(const std::filesystem::path& series) {
    const std::string bytes = read_file(series);
    std::vector<float> samples(bytes.size() / sizeof(float));
    std::memcpy(samples.data(), bytes.data(), bytes.size());
    return samples;
}

std::vector<double> last_line_numbers(const std::string& text) {
    std::vector<double> numbers;
    for (const std::string_view field : split(split(trimmed(text), '\n').back(), ' '))
        numbers.push_back(to_number<double>(field).value());
    return numbers;
}

TEST_CASE("exported series and lists hold the pulsar and the pulse that were found") {
    const Scratch folder;
    folder.write("a.fil", pulsar_and_pulse());
    const std::string folding = exported_search + "--min-period 0.1 --max-period 0.2 ";
    succeed(folder, "search a.fil" + folding +
                        "--time-range 0.5s: --start-time 2021-04-09T07:26:10Z --site gbt --ra 18:07:38 --dec -00:30:00 "
                        "--export presto,pulsarx,fetch -o out");
    for (const std::string kind : {"periodic", "pulse"}) {
        const Row row = first_of_kind(folder / "out", kind);
        succeed(folder, "search out/" + series_for(folder / "out", row) + folding + "-o " + kind);
        const Row again = first_of_kind(folder / kind, kind);
        INFO(kind);
        CHECK(number(again, "snr") == Approx(number(row, "snr")).epsilon(0.1));
        CHECK(number(again, "frequency_hz") == number(row, "frequency_hz"));
        CHECK(std::abs(number(again, "mjd") - number(row, "mjd")) * 86400 < 1e-3);
        CHECK(again.at("barycentric_mjd").substr(0, 12) == row.at("barycentric_mjd").substr(0, 12));
        if (kind == "periodic")
            CHECK(number(again, "period_s") == Approx(0.137).epsilon(1e-4));
    }

    const std::string description = read_file(folder / "out/candidates.inf");
    CHECK_CONTAINS(description, " Telescope used                         =  GBT\n");
    CHECK_CONTAINS(description, " J2000 Declination     (dd:mm:ss.ssss)  =  -00:30:00.0000\n");
    CHECK_CONTAINS(description, " Epoch of observation (MJD)             =  59313.309837962962963\n");
    CHECK_CONTAINS(description, " Number of bins in the time series      =  8000\n");
    CHECK_CONTAINS(description, " Central freq of low channel (MHz)      =  1374\n");

    const std::string list = read_file(folder / "out/pulsarx.cands");
    CHECK(list.starts_with("#id dm acc F0 F1 F2 S/N\n#pepoch 59313.3098842592")); // 4 s after the start
    CHECK(last_line_numbers(list).at(3) == Approx(1 / 0.137).epsilon(1e-4));

    const Row pulse = read_csv(folder / "out/fetch.csv").at(0);
    CHECK(pulse.at("file") == canonical(folder / "a.fil").string());
    CHECK(number(pulse, "stime") == Approx(3).margin(2e-3));
    CHECK(number(pulse, "dm") == Approx(150).margin(5));
    CHECK(number(pulse, "width") ==
          std::round(std::log2(number(first_of_kind(folder / "out", "pulse"), "width_s") / 1e-3)));
    CHECK(pulse.at("label") + pulse.at("chan_mask_path") + pulse.at("num_files") == "01");
}

TEST_CASE("exported series of voltages are dedispersed coherently, and have noise of variance 1") {
    const Scratch folder;
    const std::string sideband = GENERATE(" --sideband upper", " --sideband lower");
    const std::string band_options = " --sample-rate 1MHz --center-frequency 400MHz" + sideband;
    succeed(folder, "simulate -o a.cs8 --samples 512K --pulse 200:200:200.032ms:8us" + band_options);
    const Outcome outcome = succeed(folder, "search a.cs8 --search pulse --dm-min 199.9 --dm-max 200.1 --device cpu "
                                            "--export presto,fetch --export-dms 200,200.0,0.005,1e5 -o out" +
                                                band_options);
    CHECK_CONTAINS(outcome.err, "no list for FETCH");
    CHECK_CONTAINS(outcome.err, "no series_DM100000.00.dat: its sweep is longer");
    CHECK(names_starting(folder / "out", "series") == std::set<std::string>{"series_DM0.005.dat", "series_DM0.005.inf",
                                                                            "series_DM200.00.dat",
                                                                            "series_DM200.00.inf"});
    const std::vector<float> samples = samples_in(folder / "out/series_DM200.00.dat");
    REQUIRE(samples.size() == 8192);                                  // of 64 us
    CHECK(samples[3125] == Approx(200 / std::sqrt(8)).epsilon(0.15)); // the sweep has 400 bins
    double squares = 0;
    for (const float sample : std::span(samples).first(3000))
        squares += sample * sample;
    CHECK(squares / 3000 == Approx(1).epsilon(0.1));
}

TEST_CASE("exported lists have PulsarX's signs and epoch, and keep a file's name as text") {
    const Scratch folder;
    const auto recording = folder.open("a.fil", pulsar_and_pulse());
    SearchResult result = search_pulses(*recording, {.dm_max = 10}, {.selection = {.time_s = Interval{0, 4}}});
    constexpr double light = 299792458;
    result.candidates = {{.kind = Kind::pulse, .time_s = 1, .dm = 5, .width_s = 8e-3, .snr = 9},
                         {.kind = Kind::periodic,
                          .dm = 12.5,
                          .period_s = 0.01,
                          .snr = 20,
                          .accel_m_s2 = 1e-6 * light,
                          .jerk_m_s3 = 1e-7 * light}};
    // The row holds at 2 s, and the list at 4 s. A period that lengthens has a falling frequency.
    const std::vector<double> expected{1, 12.5, 1.2e-6 * light, 100 - 2e-4 - 2e-5, -1.2e-4, -1e-5, 20};
    const std::vector<double> listed = last_line_numbers(pulsarx_list(result));
    REQUIRE(listed.size() == expected.size());
    for (std::size_t i = 0; i < listed.size(); ++i)
        CHECK(listed[i] == Approx(expected[i]).epsilon(i == 2 ? 1e-5 : 1e-9));

    const std::vector<std::filesystem::path> files{"/=1+1,\"x\".fil"};
    CHECK(fetch_list(result, files) ==
          "file,snr,stime,width,dm,label,chan_mask_path,num_files\n\"/=1+1,\"\"x\"\".fil\",9,1,3,5,0,,1\n");
    CHECK(series_stem(-3.5, 1) == "series2_DM-3.50");
}

TEST_CASE("exported headers take no lines from a source's name, and keep barycentric times") {
    const Scratch folder;
    const std::string plain = pulsar_and_pulse();
    const std::string more = fil_word("source_name") + fil_word("a=b\n Epoch = 1") + fil_word("barycentric") +
                             bytes_of(std::int32_t{1}) + fil_word("tstart") + bytes_of(60000.5);
    folder.write("a.fil", replaced(plain, fil_word("HEADER_END"), more + fil_word("HEADER_END")));
    succeed(folder, "search a.fil" + exported_search + "--export presto -o out");
    const Row row = first_of_kind(folder / "out", "pulse");
    const std::filesystem::path series = folder / "out" / series_for(folder / "out", row);
    CHECK_CONTAINS(read_file(folder / "out/candidates.inf"), "=  a_b_ Epoch _ 1\n");
    succeed(folder, "search " + series.string() + exported_search + "-o again");
    CHECK(std::abs(number(first_of_kind(folder / "again", "pulse"), "barycentric_mjd") -
                   number(row, "barycentric_mjd")) < 1e-3 / 86400);
}

TEST_CASE("exported files replace only an earlier result's, and never an input") {
    const Scratch folder;
    folder.write("a.fil", pulsar_and_pulse());
    const std::string search = "search a.fil" + exported_search + "-o out ";
    check_refused(folder, "search a.fil --export presto -o out", "give --search pulse");
    check_refused(folder, search + "--export-dms 10", "give --export presto");
    check_refused(folder, search + "--export heimdall", "presto, pulsarx, fetch");

    succeed(folder, search + "--export presto,fetch --export-dms 10,20");
    CHECK_CONTAINS(succeed(folder, search + "--export fetch --resume").err, "already holds");
    check_refused(folder, search + "--export pulsarx --resume", "another export");
    check_refused(folder, "search out/series_DM10.00.dat" + exported_search + "-o out --overwrite", "is the input");

    folder.write("out/series_DM30.00.dat", "mine");
    folder.write("out/series_DM10.00.fft", "mine");
    check_refused(folder, search + "--export presto --export-dms 30 --overwrite", "would be replaced");
    succeed(folder, "run out/job.yaml -o again");
    CHECK(read_file(folder / "again/series_DM20.00.dat") == read_file(folder / "out/series_DM20.00.dat"));

    succeed(folder, search + "--export pulsarx --overwrite");
    CHECK(names_starting(folder / "out", "series") ==
          std::set<std::string>{"series_DM10.00.fft", "series_DM30.00.dat"});
    CHECK(!exists(folder / "out/fetch.csv"));
    CHECK(!exists(folder / "out/candidates.inf"));
    CHECK(names_starting(folder / "out", ".").empty());
}

TEST_CASE("exported files come from a merge too, and change no unit") {
    const Scratch folder;
    folder.write("a.fil", pulsar_and_pulse());
    const std::string exports = " --export presto,fetch --export-dms 150";
    succeed(folder, "search a.fil" + exported_search + "-o whole" + exports);
    succeed(folder, "search a.fil" + exported_search + "-o plain");
    CHECK_CONTAINS(succeed(folder, "split whole/job.yaml --units 1 -o units").err, "give --export to 'ozma merge'");
    succeed(folder, "split plain/job.yaml --units 1 -o plain-units");
    CHECK(read_file(folder / "units/unit-0000.yaml") == read_file(folder / "plain-units/unit-0000.yaml"));
    succeed(folder, "worker units/unit-0000.yaml --device cpu -o results/0");
    CHECK(names_starting(folder / "results/0", "series").empty());

    succeed(folder, "merge results --pictures 0 -o merged" + exports);
    for (const std::string name : {"series_DM150.00.dat", "series_DM150.00.inf", "candidates.inf", "fetch.csv"})
        CHECK(read_file(folder / "merged" / name) == read_file(folder / "whole" / name));
    std::filesystem::remove(folder / "a.fil");
    CHECK_CONTAINS(succeed(folder, "merge results -o bare" + exports).err, "no dedispersed series");
}

} // namespace
} // namespace ozma::test
