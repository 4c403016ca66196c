// What a reader is shown of the candidates: their times, their digits and their order.
#include "pipeline/core/number.hpp"
#include "pipeline/input/sky_position.hpp"
#include "pipeline/output/csv.hpp"
#include "pipeline/output/digits.hpp"
#include "pipeline/output/report/table.hpp"
#include "pipeline/output/results_reader.hpp"
#include "pipeline/result/picture.hpp"
#include "pipeline/result/ranking.hpp"
#include "pipeline/storage/state.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/tracks.hpp"
#include "tests/support/work_unit.hpp"
#include "tests/support/writers.hpp"

#include <nlohmann/json.hpp>
#include <ozma/search.hpp>

namespace ozma::test {
namespace {

TEST_CASE("every form of the table has the time of each row, where the start is known") {
    const Scratch folder;
    folder.write("a.sigmf-data", Voltages(16, 1024).tone(200, 300, 5, 6).packed());
    const auto search = [&](const std::string& capture) {
        folder.write("a.sigmf-meta", R"({"global": {"core:datatype": "cf32_le", "core:sample_rate": 1024},
                                         "captures": [{"core:sample_start": 0)" +
                                         capture + "}]}");
        succeed(folder, "search a.sigmf-meta --fft-size 1024 --device cpu --overwrite -o out");
        return read_csv(folder / "out/candidates.csv").at(0);
    };
    const Row row = search(R"(, "core:datetime": "2023-02-24T23:59:57.25Z")");
    const std::string utc = "2023-02-25T00:00:02.750Z";
    const auto mjd = Approx(60000 + 2.75 / 86400).epsilon(0).margin(1e-8);
    CHECK(row.at("utc") == utc);
    CHECK(number(row, "mjd") == mjd);
    {
        const ResultsReader file(folder / "out/results.h5");
        CHECK(file.texts("candidates/utc").at(0) == utc);
        CHECK(file.values<double>("candidates/mjd").at(0) == mjd);
    }
    const auto annotation = nlohmann::json::parse(read_file(folder / "out/candidates.sigmf-meta"))["annotations"][0];
    CHECK(annotation["ozma:utc"] == utc);
    CHECK(annotation["ozma:mjd"].get<double>() == mjd);
    CHECK_CONTAINS(read_file(folder / "out/report.html"), utc + "\t" + row.at("mjd"));
    CHECK(Result::read(folder / "out").candidates.at(0).utc == utc);
    CHECK(Result::read(folder / "out").candidates.at(0).mjd.value() == mjd);

    const Row timeless = search("");
    CHECK(timeless.at("utc").empty());
    CHECK(timeless.at("mjd").empty());
    CHECK_FALSE(Result::read(folder / "out").candidates.at(0).mjd);
}

TEST_CASE("a DM and a period are shown to the second digit of their errors") {
    std::vector<Candidate> rows{{.kind = Kind::periodic,
                                 .time_s = 0.123456789,
                                 .frequency_hz = 1500.123456789e6,
                                 .dm = 56.7961234,
                                 .width_s = 0.00512345678,
                                 .period_s = 0.25306512345,
                                 .power = 1.00123456,
                                 .sigma = 28.123456,
                                 .snr = 29.98765,
                                 .bandwidth_hz = 123456789,
                                 .dm_error = 0.1234,
                                 .period_error_s = 3.456e-7,
                                 .accel_m_s2 = -61.2345,
                                 .accel_error_m_s2 = 1.234}};
    const TableContext context{parse_time("2023-02-25T00:00:00Z"), 1e6};
    CHECK(split(candidates_csv(rows, context), '\n').at(1) ==
          "periodic,0,0.12346,1500123457,,56.80,0.0051235,0.25306512,1.00123,28.12,,0,29.99,,"
          "2023-02-25T00:00:00.12346Z,60000.0000014289,123000000,0.12,3.5e-07,-61.2,1.2,,,");
    CHECK_CONTAINS(report::table_html({rows, {0}, true, context}),
                   "56.80\t0.12\t0.005123\t0.25306512\t3.5e-07\t-61.2\t1.2\t123000000");
    CHECK(measured_text(1234.5, 130, 6) == "1230");
    CHECK(measured_text(1.23456, 0.0996, 6) == "1.23");
    CHECK(measured_text(26.8, 0, 6) == "26.8");

    State state(State::Copying::everything);
    state("rows", rows);
    state.rewind();
    std::vector<Candidate> stored;
    state("rows", stored);
    CHECK(stored == rows);

    rows[0].barycentric_period_s = 0.25308864321;
    rows[0].barycentric_mjd = 60000.00244712345678;
    CHECK(candidates_csv(rows, context).ends_with(",0.25308864,60000.0024471235\n"));
}

TEST_CASE("rounding a candidate moves nothing by more than a twentieth of its error, and survives the CSV") {
    std::mt19937 random(5);
    const auto between = [&](double low, double high) {
        return std::exp(std::uniform_real_distribution(std::log(low), std::log(high))(random));
    };
    for (int round = 0; round < 2000; ++round) {
        Candidate row{.kind = Kind::periodic,
                      .time_s = between(1e-4, 900),
                      .frequency_hz = 1e9,
                      .dm = between(0.01, 5000),
                      .width_s = between(1e-6, 1),
                      .period_s = between(1e-3, 30),
                      .power = 1 + between(1e-4, 1e7),
                      .sigma = between(5, 1e4),
                      .snr = between(5, 1e3)};
        row.dm_error = *row.dm * between(1e-5, 2);
        row.period_error_s = *row.period_s * between(1e-10, 1e-2);
        const Candidate read = parse_candidates_csv(candidates_csv(std::array{row})).at(0);
        REQUIRE(read == rounded(row));
        REQUIRE(read == rounded(read));
        REQUIRE(std::abs(*read.dm - *row.dm) <= *read.dm_error / 20);
        REQUIRE(std::abs(*read.period_s - *row.period_s) <= *read.period_error_s / 20);
        REQUIRE(std::abs(read.time_s - row.time_s) <= std::max(*row.width_s / *row.snr / 19, 1e-9));
        REQUIRE(read.power - 1 == Approx(row.power - 1).epsilon(0.005));
    }
}

TEST_CASE("interference is listed last, and a crowd of one kind leaves room for the others") {
    std::vector<Candidate> rows(60, {.kind = Kind::pulse});
    for (std::size_t row = 0; row < 20; ++row)
        rows[row].flags = {std::array{Flag::rfi, Flag::dc, Flag::zero_drift}.at(row % 3)};
    rows[21].flags = {Flag::edge, Flag::wide};
    rows[55].kind = Kind::periodic;
    const std::vector<std::size_t> listed = rows_to_list(rows, all_rows(rows), 4);
    CHECK(std::vector(listed.begin(), listed.begin() + 5) == std::vector<std::size_t>{20, 21, 22, 55, 23});
    CHECK(std::vector(listed.begin() + 40, listed.end()) == all_rows(std::span(rows).first(20)));

    const Scratch folder;
    Spectra spectra(32, 4096, 20);
    for (int line = 1; line <= 12; ++line)
        spectra.line(200 * line, 0, 10);
    folder.write("a.fil", spectra.line(3500, 0.5, 1).fil());
    const std::string out = succeed(folder, "search a.fil --search drift --pictures 1 -o out").out;
    CHECK(out.find("+0.5") < out.find("zero_drift"));
    CHECK_CONTAINS(out, "12 of 13 are flagged as interference");
    CHECK(read_csv(folder / "out/candidates.csv").at(12).at("flags").empty());
    const std::string page = read_file(folder / "out/report.html");
    CHECK_CONTAINS(page, "<tbody>\n<tr><td>13</td>");
    CHECK(page.find("<figure") == page.find("<figure id=\"candidate-13\""));
    CHECK(ResultsReader(folder / "out/results.h5").has("pictures/12"));
}

TEST_CASE("a source's position is in info, results.h5 and the report") {
    const Scratch folder;
    const auto position_in = [&](const std::string& name, const std::string& content) {
        folder.write(name, content);
        const auto info = nlohmann::json::parse(succeed(folder, "info --json " + name).out);
        return info.contains("ra_deg") ? position_text({info["ra_deg"], info["dec_deg"]}) : "none";
    };
    const std::string position = "RA 05:30:00.00, Dec -00:30:00.0 (82.50000°, -0.50000°)";
    const std::string samples = random_bytes(4096);
    const auto fil = [&](double ra, double dec) {
        return fil_header({{"nchans", 64}, {"nbits", 8}}, {{"src_raj", ra}, {"src_dej", dec}}) + samples;
    };
    CHECK(position_in("a.fil", fil(0, 0)) == "none");
    CHECK(position_in("a.fil", fil(53000, 950000)) == "none");
    CHECK(position_in("a.fil", fil(53000, -3000)) == position);
    CHECK(position_in("a.dada", dada_file(samples, {{"RA", "5:30:00"}, {"DEC", "-00:30:00"}})) == position);
    CHECK(position_in("a.raw", guppi_block(samples, {{"RA", "82.5"}, {"DEC", "-0.5"}})) == position);
    CHECK(position_in("a.wu", replaced(WorkUnit().text(), "<data_desc>",
                                       "<data_desc><start_ra>5.5</start_ra><start_dec>-0.5</start_dec>")) == position);
    CHECK(position_text({359.9999999, 9.9999999}).starts_with("RA 00:00:00.00, Dec +10:00:00.0"));

    CHECK_CONTAINS(succeed(folder, "info a.dada").out, position);
    succeed(folder, "search a.dada --fft-size 64 --device cpu -o out");
    CHECK(Result::read(folder / "out").ra_deg == 82.5);
    CHECK(Result::read(folder / "out").dec_deg == -0.5);
    CHECK_CONTAINS(read_file(folder / "out/report.html"), position);
}

} // namespace
} // namespace ozma::test
