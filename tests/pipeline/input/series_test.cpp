// Dedispersed time series, from SIGPROC and from PRESTO.
#include "pipeline/stream/axes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/writers.hpp"

namespace ozma::test {
namespace {

TEST_CASE("a PRESTO series opens by either file, with its description as people save it") {
    const Scratch scratch;
    const auto series = scratch.write("a.dat", bytes_of(1.0F, 2.0F));
    const std::string text = GENERATE(presto_inf(), "\xEF\xBB\xBF" + replaced(presto_inf(), "\n", " \r\n"),
                                      replaced(presto_inf(), "\n", "\r"));
    const auto description = scratch.write("a.inf", text);
    for (const std::vector<std::filesystem::path>& files :
         {std::vector{series}, {description}, {series, description}}) {
        const auto recording = open_recording({files});
        const RecordingInfo& info = recording->info;
        CHECK(info.format == Format::presto);
        CHECK(first_samples(*recording, 0, 9) == Samples{1, 2});
        CHECK(info.sample_rate_hz == 1000);
        CHECK(info.center_frequency_hz == 1399.5e6);
        CHECK(info.spectra->channel_dm == 26.8);
        CHECK(info.source.name == "B0329+54");
        CHECK(format_time(info.start_time.value()) == "2023-02-25T12:00:00.000000000Z");
    }
}

TEST_CASE("the padding in a PRESTO series is lost data, and a bad description is refused") {
    const Scratch scratch;
    scratch.write("a.dat", bytes_of(std::vector<float>{1, 2, 9, 9, 5, 6, 9, 9}));
    const std::string text = presto_inf({{"On/Off bin pair #  1", "0          , 1"},
                                         {"On/Off bin pair #  2", "4, 5"},
                                         {"On/Off bin pair #  3", "7, 7"}});
    CHECK(first_samples(*scratch.open("a.inf", text), 0, 99) == Samples{1, 2, 0, 0, 5, 6});
    CHECK_REFUSED(scratch.open("a.inf", presto_inf({{"On/Off bin pair #  1", "5, 2"}})), "On/Off");
    CHECK_REFUSED(scratch.open("a.inf", "[Version]\nSignature = $Windows NT$\n"), "does not describe a time series");
    CHECK_REFUSED(scratch.open("b.inf", presto_inf()), "b.dat: cannot be read");
}

TEST_CASE("a series is searched at its own DM, whole or in units, and needs no frequency") {
    const Scratch scratch;
    const std::string fil = Dynamic(20000, 1).pulse({0, 100, 10, 20}, 337.7).pulse({0, 9000, 90, 15}).fil();
    const std::string values = fil.substr(fil.find("HEADER_END") + 10);
    scratch.write("a.dat", values);
    scratch.write("a.inf", presto_inf());
    for (const double mhz : {0, 1400})
        scratch.write(mhz > 0 ? "a.tim" : "bare.tim",
                      fil_header({{"data_type", 2}}, {{"refdm", 26.8}, {"tsamp", 1e-3}, {"fch1", mhz}, {"foff", 0}}) +
                          values);
    const std::string name = GENERATE("a.dat", "a.tim", "bare.tim");
    scratch.write("job.yaml", "input: " + name +
                                  "\nsearch: pulse\nmin_period: 0.1\nmax_period: 1\nfalse_alarms: 1e-5\ndevice: cpu");
    for (const char* const command :
         {"run job.yaml -o whole", "split job.yaml --units 1 --pack -o units",
          "worker units/unit-0000.yaml -o results/0", "merge results -o merged", "compare whole merged"}) {
        const Outcome outcome = run_ozma(scratch, command);
        INFO(command << outcome.err);
        REQUIRE(outcome.status == 0);
        CHECK(outcome.err.find("warning") == std::string::npos);
    }
    const std::vector<Row> rows = read_csv(scratch / "whole/candidates.csv");
    REQUIRE(rows.size() == 2);
    CHECK(number(rows[0], "period_s") == Approx(0.3377).epsilon(3e-4));
    CHECK(number(rows[1], "time_s") == Approx(9).margin(0.05));
    CHECK(number(rows[1], "width_s") > 0.07);
    for (const Row& row : rows)
        CHECK(number(row, "dm") == 26.8);
    CHECK_CONTAINS(run_ozma(scratch, "search " + name + " -o peaks").err, "give --search pulse");
}

} // namespace
} // namespace ozma::test
