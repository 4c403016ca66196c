#include "pipeline/cadence/cadence.hpp"
#include "pipeline/core/number.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/tracks.hpp"

#include <fmt/core.h>

namespace ozma::test {
namespace {

constexpr std::array<double, 6> starts_s{0, 40, 75, 130, 300, 335}; // uneven, as slews make them

// Scans of 32 s, ON and OFF in turn.
void search_scans(const Scratch& folder) {
    for (std::size_t scan = 0; scan < starts_s.size(); ++scan) {
        Spectra spectra(32, 8192, 20, static_cast<unsigned>(scan));
        const auto line = [&](bool there, double start_bin, double rate, double excess = 1) {
            if (there)
                spectra.line(start_bin + rate * starts_s[scan], rate, excess);
        };
        const bool on = scan % 2 == 0;
        line(on, 1000.3, 0.8);
        line(on, 1008, 0.8, 0.6);                   // a neighbour
        line(on, 3000, -2.5, 2);                    // smeared
        line(scan == 1, 1045, 0);                   // in an OFF scan, and crosses those two
        line(true, 4000, 0);                        // everywhere
        line(on || scan == 5, 5000, 0.3);           // in the last OFF scan too
        line(scan == 0 || scan == 2, 6000, 0.5);    // not in the last ON scan
        line(on, 7000 - 0.7 * starts_s[scan], 0.7); // starts at the same frequency each time
        folder.write("scan.fil", spectra.fil(-1, 60000 + starts_s[scan] / 86400));
        REQUIRE(run_ozma(folder, fmt::format("search scan.fil --search drift -o {}", scan)).status == 0);
    }
}

std::vector<Row> events_of(const Scratch& folder, const std::string& arguments) {
    const Outcome outcome = run_ozma(folder, "cadence " + arguments);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return read_csv(folder.write("events.csv", outcome.out));
}

TEST_CASE("a cadence keeps what follows its track in every ON scan and no OFF scan, once") {
    const Scratch folder;
    search_scans(folder);
    std::vector<Row> events = events_of(folder, "0 1 2 3 4 5");
    CHECK(events_of(folder, "2 5 0/results.h5 3 1 4") == events);
    CHECK(events_of(folder, "0 2 4 --off 1 --off 3 --off 5") == events);
    CHECK(events_of(folder, "0 1 2 3 4").size() == 4);
    CHECK(events_of(folder, "1 0 2 3 4 5").empty());

    REQUIRE(events.size() == 3);
    std::ranges::sort(events, std::greater{}, [](const Row& row) { return std::stod(row.at("frequency_hz")); });
    const std::array<Line, 3> lines{{{-1000.3, -0.8}, {-1008, -0.8}, {-3000, 2.5}}};
    for (std::size_t i = 0; i < lines.size(); ++i) {
        CHECK(std::stod(events[i].at("frequency_hz")) - 1e9 == Approx(lines[i].start_hz).margin(0.5));
        CHECK(std::stod(events[i].at("drift_hz_per_s")) == Approx(lines[i].drift_hz_per_s).margin(0.002));
        CHECK(std::stod(events[i].at("width_s")) == Approx(332).margin(0.01));
    }

    // What an OFF scan's cuts leave out still vetoes, and what it was not searched for is said.
    REQUIRE(run_ozma(folder, "search scan.fil --search drift --min-snr 1000 --mask :999.996MHz -o cut").status == 0);
    CHECK(read_csv(folder / "cut/candidates.csv").empty());
    CHECK(events_of(folder, "0 1 2 3 4 cut").size() == 4); // the mask ends the band before the one at 5000
    CHECK_CONTAINS(run_ozma(folder, "cadence 0 1 2 3 4 cut").err, "1 event could not be looked for");
    REQUIRE(run_ozma(folder, "search scan.fil --search drift --min-snr 1000 --max-drift 1 -o cut --overwrite").status ==
            0);
    CHECK(events_of(folder, "0 1 2 3 4 cut").size() == 3);
    CHECK_CONTAINS(run_ozma(folder, "cadence 0 1 2 3 4 cut").err, "1 event could not be looked for");
    CHECK(events_of(folder, "0 1 2 3 4 5 --tolerance 1e-3").empty());

    const auto refusal = [&](const std::string& arguments) {
        const Outcome outcome = run_ozma(folder, "cadence " + arguments);
        CHECK(outcome.status == 2);
        return outcome.err;
    };
    CHECK_CONTAINS(refusal("0"), "no OFF scan");
    CHECK_CONTAINS(refusal("0 0 --off 1"), "same time");
    CHECK_CONTAINS(refusal("0 nowhere"), "holds no result");
    CHECK_CONTAINS(refusal("0 0/job.yaml"), "is not a result");
    REQUIRE(run_ozma(folder, "search scan.fil -o peaks").status == 0);
    CHECK_CONTAINS(refusal("0 peaks"), "not the result of a drift search");
    REQUIRE(run_ozma(folder, "search scan.fil --search drift --center-frequency 2GHz -o other").status == 0);
    CHECK_CONTAINS(refusal("0 other"), "shares no frequency");
    folder.write("a.cs8", Voltages(8, 1024).packed(Format::cs8));
    REQUIRE(run_ozma(folder, "search a.cs8 --sample-rate 3kHz --search drift --device cpu -o timeless").status == 0);
    CHECK_CONTAINS(refusal("0 timeless"), "--start-time");
}

TEST_CASE("a cadence allows for the Earth's rotation, and a burst on the track vetoes") {
    constexpr double bend = 7e-5; // Hz/s^2, at 8.4 GHz
    std::vector<Scan> scans(6);
    const auto track_in = [&](std::size_t scan) {
        const double middle_s = 320 * to_double(scan) + 150;
        return Candidate{.kind = Kind::drift,
                         .frequency_hz = 8.4e9 + bend * middle_s * (middle_s / 2 - 150),
                         .drift_hz_per_s = bend * middle_s,
                         .width_s = 300};
    };
    for (std::size_t i = 0; i < scans.size(); ++i) {
        scans[i].start_time = UtcTime(std::chrono::seconds(320 * i));
        scans[i].search = {.resolution_hz = 2.8, .max_drift_hz_per_s = 4, .duration_s = 300, .bands_hz = {{8e9, 9e9}}};
        scans[i].on = i % 2 == 0;
        if (scans[i].on)
            scans[i].tracks = {track_in(i)};
    }
    CHECK(find_events(scans, 1).kept.size() == 1);
    Candidate& crossing = scans[3].tracks.emplace_back(track_in(3));
    crossing.frequency_hz -= 100;
    crossing.drift_hz_per_s = 2;
    CHECK(find_events(scans, 1).kept.size() == 1);
    crossing.flags = {Flag::rfi};
    CHECK(find_events(scans, 1).vetoed == 1);
}

TEST_CASE("sources tell ON scans from OFF scans where they differ") {
    const auto marks = [](const std::vector<std::string>& sources) {
        std::vector<Scan> scans(sources.size());
        for (std::size_t i = 0; i < scans.size(); ++i) {
            scans[i].source = sources[i];
            scans[i].search.start_s = 300 * to_double(i);
        }
        mark_on_scans(scans);
        std::string text;
        for (const Scan& scan : scans)
            text += scan.on ? '1' : '0';
        return text;
    };
    CHECK(marks({"A", "B", "C", "A"}) == "1001");
    CHECK(marks({"A", "A", "A", "A"}) == "1010");
    CHECK(marks({"A", "", "C", "A"}) == "1010");
}

} // namespace
} // namespace ozma::test
