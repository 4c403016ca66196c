// The report as text. browser_test.py tests it as a page.
#include "pipeline/output/report/html.hpp"
#include "pipeline/output/report/pulse_overview.hpp"
#include "pipeline/output/report/ticks.hpp"
#include "pipeline/output/results_reader.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/tracks.hpp"

#include <H5Cpp.h>
#include <fmt/format.h>

#include <random>

namespace ozma::test {
namespace {

namespace fs = std::filesystem;

std::size_t count_in(const std::string& text, const std::string& part) {
    return (text.size() - replaced(text, part, "").size()) / part.size();
}

// The ranks that a page's table lists, such as "1 3".
std::string ranks_in(const std::string& page) {
    const std::string start = "tab-separated-values\">\n";
    std::vector<std::string_view> ranks;
    if (const std::size_t at = page.find(start); at != std::string::npos)
        for (const std::string_view line : split(std::string_view(page).substr(at + start.size()), '\n')) {
            if (line == "</script>")
                break;
            ranks.push_back(line.substr(0, line.find('\t')));
        }
    return fmt::to_string(fmt::join(ranks, " "));
}

constexpr const char* search_of_four =
    "search a.cf32 --sample-rate 1024 --center-frequency 1MHz --fft-size 1024 -o out";

// By rank: a line at +100 Hz, a line at 0 Hz, a spike at 20.5 s and a line at -300 Hz. Four spectra are lost.
void write_four(const Scratch& folder) {
    Voltages voltages = Voltages(64, 1024).tone(100, 40).tone(0, 15).tone(200, 300, 20, 21).tone(-300, 2);
    folder.write("a.cf32", voltages.scale(0, 40, 44).packed());
}

TEST_CASE("a search writes a report, which results.h5 alone gives again") {
    const Scratch folder;
    write_four(folder);
    CHECK_CONTAINS(succeed(folder, search_of_four + std::string(" --mask 1000300:1000350")).out, "out/report.html");
    const std::string page = read_file(folder / "out/report.html");
    CHECK(ranks_in(page) == "1 3 4 2");
    CHECK(count_in(page, "<figure") == 4);
    for (const char* const part :
         {"4 candidates: spike (1), line (3).", "<dd>a.cf32</dd>", "in a bin of 1 Hz, over 60 s",
          "6.25%: 4 of 64 spectra", "1.0002995 MHz to 1.0003505 MHz", "class=\"masked\"", "Time (s)", "Frequency (MHz)",
          "Power at its frequency"})
        CHECK_CONTAINS(page, part);

    fs::create_directory(folder / "alone");
    fs::rename(folder / "out/results.h5", folder / "alone/results.h5");
    fs::remove(folder / "a.cf32");
    CHECK(succeed(folder, "report alone").out == "4 candidates in alone/report.html\n");
    CHECK((read_file(folder / "alone/report.html") == page));
}

TEST_CASE("the stored threshold is the one that lines had to pass") {
    const Scratch folder;
    folder.write("a.cf32", Voltages(64, 1024).filter([](double f) { return 1 + f; }).packed());
    succeed(folder, search_of_four + std::string(" --false-alarms 60"));
    const ResultsReader file(folder / "out/results.h5");
    const std::vector<float> mean = file.row("mean_spectrum", 0);
    const std::vector<float> threshold = file.row("threshold", 0);
    std::size_t lines = 0;
    for (const Candidate& found : file.candidates("candidates"))
        if (found.kind == Kind::line) {
            CHECK(mean.at(found.bin) > 0.96 * threshold.at(found.bin / 8)); // it is for the middle of eight bins
            ++lines;
        }
    std::size_t above = 0;
    for (std::size_t bin = 0; bin < mean.size(); ++bin)
        above += mean[bin] > threshold[bin / 8] ? 1U : 0U;
    CHECK(lines > 10);
    CHECK(to_double(above) == Approx(to_double(lines)).epsilon(0.4));
}

TEST_CASE("each cut of a report keeps what it names") {
    const Scratch folder;
    write_four(folder);
    succeed(folder, search_of_four);
    const std::string whole = read_file(folder / "out/report.html");
    const auto cut = [&](const std::string& options, const std::string& result = "out") {
        succeed(folder, fmt::format("report {} -o cut.html {}", result, options));
        return read_file(folder / "cut.html");
    };
    CHECK(ranks_in(cut("--kind spike")) == "3");
    CHECK(ranks_in(cut("--kind spike,line --without dc,rfi")) == "1 3 4");
    CHECK(ranks_in(cut("--min-sigma 15")) == "1 3 2");
    CHECK(ranks_in(cut("--time-range 30:")) == "1 4 2");
    CHECK(ranks_in(cut("--frequency-range :1.00005MHz")) == "4 2");
    CHECK(ranks_in(cut("--min-snr 0")).empty());
    CHECK_CONTAINS(cut("--kind line --min-sigma 15"), "The cuts (kind line; sigma from 15) leave 2");
    CHECK(count_in(cut("--pictures 1"), "<figure") == 1);
    CHECK((read_file(folder / "out/report.html") == whole));

    folder.write("b.fil", Spectra(32, 2048, 20).line(500, 1.5, 8).line(1500, -0.5, 2).fil());
    succeed(folder, "search b.fil --search drift -o tracks");
    CHECK(ranks_in(cut("--drift-range -1:0", "tracks")) == "2");
    CHECK(ranks_in(cut("--min-snr 80", "tracks")) == "1");
    folder.write("c.fil", Dynamic(4096, 64).pulse({300, 1000, 4, 40}).pulse({100, 3000, 4, 20}).fil());
    succeed(folder, "search c.fil --search pulse --dm-max 400 --pictures 1 -o pulses");
    const std::string weaker = cut("--dm-range 50:150", "pulses");
    CHECK(ranks_in(weaker) == "2");
    CHECK_CONTAINS(weaker, "cut from the overview");
    CHECK(count_in(cut("", "pulses"), "DM and time</text>") == 1);
}

TEST_CASE("a report replaces nothing but a report, and refuses what is no result") {
    const Scratch folder;
    write_four(folder);
    fs::create_directory(folder / "out");
    folder.write("out/report.html", "mine");
    CHECK_CONTAINS(succeed(folder, search_of_four).err, "report.html is not Ozma's");
    const auto refusal = [&](const std::string& arguments) {
        const Outcome outcome = run_ozma(folder, "report " + arguments);
        CHECK(outcome.status == 2);
        return outcome.err;
    };
    CHECK_CONTAINS(refusal("out"), "--overwrite");
    CHECK(read_file(folder / "out/report.html") == "mine");
    succeed(folder, "report out --overwrite");
    CHECK(report::is_own_page(folder / "out/report.html"));
    CHECK_CONTAINS(refusal("out -o out/results.h5 --overwrite"), "input");
    CHECK_CONTAINS(refusal("."), "holds no result");
    CHECK_CONTAINS(refusal("a.cf32"), "not a result of Ozma's");
    CHECK_CONTAINS(refusal("out --kind burst"), "not one of");

    for (const char* const path : {"waterfall", "pictures/0/0_guide", "valid_spectra", "threshold", "masked_hz"}) {
        fs::copy_file(folder / "out/results.h5", folder / "bad.h5", fs::copy_options::overwrite_existing);
        H5::H5File file((folder / "bad.h5").string(), H5F_ACC_RDWR);
        H5Ldelete(file.getId(), path, H5P_DEFAULT);
        file.createGroup(path);
        file.close();
        CHECK_CONTAINS(refusal("bad.h5 -o bad.html"), "damaged");
    }
}

TEST_CASE("a unit's result from release 0.1, which has no pictures, gets a report") {
    const Scratch folder;
    fs::copy_file(OZMA_SOURCE_DIR "/tests/released/voltages/results.h5", folder / "results.h5");
    succeed(folder, "report results.h5");
    const std::string page = read_file(folder / "report.html");
    const std::size_t candidates = ResultsReader(folder / "results.h5").candidates("candidates").size();
    CHECK(count_in(page, "<figure") == std::min<std::size_t>(candidates, 24));
    CHECK_CONTAINS(page, "class=\"guide\"");
}

TEST_CASE("a cadence's report has each event in every scan, with or without the recordings") {
    const Scratch folder;
    for (unsigned scan = 0; scan < 4; ++scan) {
        const Spectra spectra = Spectra(32, 2048, 20, scan).line(500 + 0.8 * 50 * scan, 0.8, scan % 2 == 0 ? 3 : 0);
        folder.write(fmt::format("{}.fil", scan), spectra.fil(1, 60000 + 50.0 * scan / 86400));
        succeed(folder, fmt::format("search {0}.fil --search drift -o {0}", scan));
    }
    CHECK(succeed(folder, "cadence 0 1 2 3 --report on.html").out == succeed(folder, "cadence 0 1 2 3").out);
    const std::string page = read_file(folder / "on.html");
    CHECK(ranks_in(page) == "1");
    CHECK(count_in(page, ": as recorded</text>") == 4);
    // The middle of the second OFF scan, where the track would be.
    CHECK_CONTAINS(page.substr(page.find("OFF 2: as recorded")), "Frequency from 1000.00063");

    fs::copy_file(folder / "0.fil", folder / "1.fil", fs::copy_options::overwrite_existing);
    CHECK_CONTAINS(succeed(folder, "cadence 0 1 2 3 --report on.html").err, "has changed since it was searched");
    CHECK_CONTAINS(read_file(folder / "on.html"), "OFF 1: coarse waterfall");
    CHECK(run_ozma(folder, "cadence 0 1 2 3 --report 0.fil").status == 2);
}

TEST_CASE("a report opens with its single pulses, if it lists any") {
    const Scratch folder;
    folder.write("a.fil", Dynamic(4096, 64).pulse({300, 1000, 4, 40}).pulse({100, 3000, 4, 20}).fil());
    succeed(folder, "search a.fil --search pulse --dm-max 400 -o out");
    const std::string page = read_file(folder / "out/report.html");
    CHECK(page.find("<section") == page.find("<section id=\"pulses\""));
    CHECK(count_in(page, "<circle") == 2);
    succeed(folder, "report out --dm-range 50:150");
    CHECK(count_in(read_file(folder / "out/report.html"), "<circle") == 1);
    succeed(folder, "report out --kind periodic");
    CHECK(count_in(read_file(folder / "out/report.html"), "Single pulses") == 0);
}

TEST_CASE("the overview marks each pulse at its time and DM, and stays small however many there are") {
    std::vector<Candidate> candidates{{.kind = Kind::pulse, .time_s = 25, .dm = 1100, .snr = 100},
                                      {.kind = Kind::pulse, .time_s = 50, .dm = -900, .flags = {Flag::rfi}, .snr = 25},
                                      {.kind = Kind::periodic, .time_s = 1, .dm = 2000, .snr = 20},
                                      {.kind = Kind::pulse, .time_s = 1}}; // MultiBeam's
    const auto overview = [&] {
        return report::pulse_overview_html({candidates, all_rows(candidates)}, std::array<std::size_t, 1>{0},
                                           {"Time", "s", 0, 1, 100}, {0, 1000});
    };
    // The frame has 1182 by 230 pixels, and spans the DMs from -100 to 1200.
    const std::string few = overview();
    CHECK(count_in(few, "<circle") == 2);
    CHECK_CONTAINS(few, R"("pulses"><a href="#candidate-1" data-rank="1"><circle cx="295.5" cy="17.7" r="12.0">)");
    CHECK_CONTAINS(few, R"("flagged"><a href="#candidates" data-rank="2"><circle cx="591.0" cy="212.3" r="6.0">)");

    std::mt19937 random(1);
    std::uniform_real_distribution<double> share;
    while (candidates.size() < 100000)
        candidates.push_back({.kind = Kind::pulse,
                              .time_s = 100 * share(random),
                              .dm = 1100 * share(random),
                              .flags = std::vector(share(random) < 0.1 ? 1U : 0U, Flag::rfi),
                              .snr = 7 + share(random)});
    const std::string many = overview();
    CHECK(many.size() < 250000);
    CHECK(count_in(many, "<circle") == 800);
    CHECK_CONTAINS(many, "M0 100h1180"); // a full line of dots
    CHECK_CONTAINS(many, R"(data-rank="1")");
}

TEST_CASE("text stays text in a page") {
    CHECK(report::escaped("<a href='x'>&\"") == "&#60;a href=&#39;x&#39;&#62;&#38;&#34;");
    CHECK(report::escaped("α Cen 星 🔭") == "α Cen 星 🔭");
    CHECK(report::escaped("a\xC3<\x01\xED\xA0\x80\xC0\xBC\xF0") ==
          "a\uFFFD&#60;\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD");
}

TEST_CASE("an axis gets round ticks that tell its values apart, in a unit that suits them") {
    const auto ticks = [](const std::string& unit, double low, double high) {
        const report::Ticks all = report::ticks_for({"x", unit, {low, high}}, 250, 14, 6.5);
        std::string text = all.label + ":";
        for (const report::Tick& tick : all.ticks)
            text.append(" ").append(tick.text);
        return text;
    };
    CHECK(ticks("s", -0.0011, 0.0011) == "x (ms): -1.0 -0.5 0.0 0.5 1.0");
    CHECK(ticks("Hz", 8419296950, 8419297110) == "x (MHz): 8419.2970 8419.2971");
    CHECK(ticks("", 0, 3e12) == "x: 0 1e+12 2e+12 3e+12");
    CHECK(ticks("", 1, 1) == "x:");
}

} // namespace
} // namespace ozma::test
