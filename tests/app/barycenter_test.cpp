#include "pipeline/core/names.hpp"
#include "pipeline/input/barycenter.hpp"
#include "pipeline/input/site.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/examples.hpp"
#include "tests/support/program.hpp"
#include "tests/support/real_data.hpp"
#include "tests/support/writers.hpp"

#include <cmath>
#include <iostream>
#include <random>

namespace ozma::test {
namespace {

bool skipped_without_erfa() {
    if (!has_erfa)
        std::cout << "SKIPPED: built without ERFA\n";
    return !has_erfa;
}

// 20 s of a series with a pulsar of period 0.25 s, in samples of 1 ms.
std::string pulsing_series() {
    std::mt19937 random;
    std::normal_distribution<float> noise(100);
    std::vector<float> values(20000);
    for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = noise(random) + (i % 250 / 4 == 25 ? 1.0F : 0);
    return bytes_of(values);
}

// The same at DM 100 and 1000 MHz, from the Green Bank Telescope on 2021-04-09 at 07:26:10.
std::string pulsing_tim(std::map<std::string, std::int32_t> integers = {}) {
    integers.insert({{"data_type", 2}, {"nchans", 1}, {"telescope_id", 6}});
    return fil_header(integers, {{"fch1", 1000},
                                 {"tsamp", 1e-3},
                                 {"refdm", 100},
                                 {"tstart", 59313 + 26770 / 86400.0},
                                 {"src_raj", 180738},
                                 {"src_dej", -84743.746}}) +
           pulsing_series();
}

constexpr double tim_dispersion_s = 0.4148808;
const std::string folding_options = " --search pulse --min-period 0.2 --max-period 0.3 --device cpu --pictures 0 ";

Row best_row(const Scratch& folder, const std::string& input) {
    succeed(folder, "search " + input + folding_options + "-o out --overwrite");
    return read_csv(folder / "out/candidates.csv").at(0);
}

double barycentric_lead_s(const Row& row) {
    return (number(row, "barycentric_mjd") - number(row, "mjd")) * 86400;
}

// The answers are astropy's: Time.tdb and Time.light_travel_time(), with the IERS's tables. That has no Shapiro delay,
// which is under 7 us in these directions.
TEST_CASE("barycentric delays are astropy's") {
    if (skipped_without_erfa())
        return;
    struct Known {
        std::string site;
        SkyPosition position;
        std::string start;
        double time_s, delay_s, rate;
    };
    for (const Known& known : std::vector<Known>{
             {"GBT", {271.908333, -8.795485}, "2021-04-09T07:26:10Z", 10, 211.3644162, 9.2924527e-05},
             {"pks", {69.316, -47.2525}, "2001-07-24T19:50:01Z", 1234.5, 2.4248380, 3.5539371e-05},
             {"FAST", {83.633, 22.0145}, "2016-12-31T23:50:00Z", 1200, 540.8273705, -2.9678172e-05}, // a leap second
             {"effelsberg", {53.2475, 54.5788}, "2024-11-17T02:05:19Z", -3, 467.5793955, 1.3486815e-05}}) {
        INFO(known.site);
        BarycentricDelay delay(parse_time(known.start), parse_site(known.site), known.position);
        CHECK(std::abs(delay.at(known.time_s) - known.delay_s) < 9e-6);
        CHECK(std::abs(delay.rate_at(known.time_s) - known.rate) < 2e-10);
    }
}

TEST_CASE("barycentric sites are names, angles or metres") {
    const Site dish = parse_site("-32.9984, 148.2635, 414.8");
    const Site from_astropy{-4554231.365, 2816760.117, -3454035.727};
    for (std::size_t axis = 0; axis < 3; ++axis) {
        CHECK(std::abs(dish[axis] - from_astropy[axis]) < 1e-3);
        CHECK(std::abs(parse_site("Parkes")[axis] - dish[axis]) < 2);
    }
    CHECK(parse_site("882589,-4924872,3943729") == parse_site("Green Bank"));
    CHECK_REFUSED(parse_site("my garden"), "Arecibo");
    CHECK_REFUSED(parse_site(""), "LATITUDE");
    CHECK_REFUSED(parse_site("148,-33"), "no place on the Earth");
    CHECK_REFUSED(parse_site("882.589,-4924.872,3943.729"), "no place on the Earth");
    CHECK(parse_right_ascension("05:30:00") == 82.5);
    CHECK(parse_declination("-00:30:00") == -0.5);
    CHECK_REFUSED(parse_right_ascension("25:00:00"), "HH:MM:SS");
    CHECK_REFUSED(parse_declination("91"), "DD:MM:SS");
}

TEST_CASE("barycentric sites come from PSRFITS's coordinates, or else from its telescope") {
    if (skipped_without(Format::psrfits))
        return;
    PsrfitsFile file{.primary = {{"TELESCOP", "'LOFAR'"}, {"ANT_X", "0"}, {"ANT_Y", "*"}},
                     .subint = {{"NCHAN", "2"}, {"NBITS", "8"}, {"NSBLK", "2"}},
                     .frequencies_mhz = {150, 151},
                     .rows = {{"abcd", 1e-3, {1, 1}, {0, 0}, {1, 1}}}};
    const Scratch folder;
    CHECK(folder.open("a.sf", file.bytes())->info.source.site == parse_site("lofar"));
    file.primary = {{"TELESCOP", "'LOFAR'"}, {"ANT_X", "3370272"}, {"ANT_Y", "712126"}, {"ANT_Z", "5349991"}};
    CHECK(folder.open("b.sf", file.bytes())->info.source.site == Site{3370272, 712126, 5349991});
}

TEST_CASE("barycentric columns follow the header or the options, and are empty without them") {
    const Scratch folder;
    folder.write("known.tim", pulsing_tim());
    folder.write("unknown.tim", pulsing_tim({{"telescope_id", 0}}));
    const Row unknown = best_row(folder, "unknown.tim");
    CHECK((unknown.at("barycentric_period_s") + unknown.at("barycentric_mjd")).empty());
    if (!has_erfa) {
        CHECK_CONTAINS(succeed(folder, "search known.tim" + folding_options + "-o a").err, "without ERFA");
        return;
    }
    const Row row = best_row(folder, "known.tim");
    REQUIRE(row.at("kind") == "periodic");
    CHECK(number(row, "barycentric_period_s") - number(row, "period_s") == Approx(0.25 * 9.2925e-5).margin(1e-6));
    CHECK(std::abs(barycentric_lead_s(row) - (211.3635 - tim_dispersion_s)) < 2e-4);
    CHECK(best_row(folder, "unknown.tim --site 38.4331,-79.8398,824") == row);
    succeed(folder, "run out/job.yaml -o again");
    CHECK(read_csv(folder / "again/candidates.csv").at(0) == row);

    // On the other side of the sky, the Earth moves the other way.
    const Row opposite = best_row(folder, "known.tim --ra 06:07:38 --dec 8.795485");
    CHECK(number(opposite, "barycentric_period_s") - number(opposite, "period_s") ==
          Approx(-0.25 * 9.2925e-5).margin(1e-6));

    folder.write("bare.rf32", pulsing_series());
    check_refused(folder, "info bare.rf32 --sample-rate 1kHz --ra 12", "both --ra and --dec");
    CHECK_CONTAINS(succeed(folder, "info bare.rf32 --sample-rate 1kHz --site gbt").err, "give --ra and --dec");
}

TEST_CASE("barycentric input is not corrected again") {
    const Scratch folder;
    folder.write("a.tim", pulsing_tim({{"barycentric", 1}}));
    const Row sigproc = best_row(folder, "a.tim");
    CHECK(sigproc.at("barycentric_period_s") == sigproc.at("period_s"));
    CHECK(barycentric_lead_s(sigproc) == Approx(-tim_dispersion_s).margin(2e-4));
    for (const std::string copy : {"copy.fil", "copy.h5"}) {
        succeed(folder, "spectra a.tim --device cpu -o " + copy);
        CHECK(best_row(folder, copy + " --channel-dm 100").at("barycentric_mjd") == sigproc.at("barycentric_mjd"));
    }

    folder.write("b.dat", pulsing_series());
    folder.write("b.inf", presto_inf({{"Barycentered?           (1 yes, 0 no)", "1"}}));
    const Row presto = best_row(folder, "b.dat --site gbt --ra 12 --dec 34");
    CHECK(presto.at("barycentric_period_s") == presto.at("period_s"));
    CHECK(barycentric_lead_s(presto) == Approx(0).margin(2e-4)); // its epoch is at infinite frequency

    folder.write("c.tim", pulsing_tim({{"pulsarcentric", 1}}));
    CHECK(best_row(folder, "c.tim").at("barycentric_period_s").empty());
}

TEST_CASE("barycentric columns survive packed units and their merge") {
    if (skipped_without_erfa())
        return;
    const Scratch folder;
    std::string bytes = pulsing_tim({{"barycentric", GENERATE(0, 1)}});
    bytes.replace(bytes.size() - 4000, sizeof(float), bytes_of(130.0F));
    folder.write("a.tim", bytes);
    succeed(folder, "search a.tim --search pulse --device cpu -o whole");
    succeed(folder, "split whole/job.yaml --units 1 --pack -o units");
    std::filesystem::remove(folder / "a.tim");
    succeed(folder, "worker units/unit-0000.yaml --device cpu -o results/0");
    succeed(folder, "merge results -o merged");
    const Row whole = read_csv(folder / "whole/candidates.csv").at(0);
    CHECK(!whole.at("barycentric_mjd").empty());
    CHECK(read_csv(folder / "merged/candidates.csv").at(0).at("barycentric_mjd") == whole.at("barycentric_mjd"));
}

TEST_CASE("barycentric period of a real pulsar is the catalogue's") {
    if (skipped() || skipped_without_erfa())
        return;
    const Scratch folder;
    const std::string ending = GENERATE("dat", "tim");
    succeed(folder, "search '" + (real_data() / "series/GBT_J1807-0847.").string() + ending +
                        "' --search pulse --min-period 0.1 --max-period 0.2 --device cpu --pictures 0 -o out");
    const Row row = read_csv(folder / "out/candidates.csv").at(0);
    CHECK(std::abs(number(row, "barycentric_period_s") - 0.163727) < 3e-6);
    CHECK(std::abs(number(row, "period_s") - 0.163727) > 10e-6);
}

} // namespace
} // namespace ozma::test
