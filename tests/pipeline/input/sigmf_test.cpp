#include "pipeline/output/sigmf_annotations.hpp"
#include "pipeline/search/stream_plan.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/examples.hpp"
#include "tests/support/program.hpp"
#include "tests/support/signals.hpp"
#include "tests/support/writers.hpp"

#include <nlohmann/json.hpp>

namespace ozma::test {
namespace {

const std::string rate = R"(, "core:sample_rate": 1024)";

std::unique_ptr<Recording> open_as_sigmf(const std::string& meta, const std::string& data = "abcdefgh") {
    const Scratch scratch;
    scratch.write("scan.sigmf-data", data);
    return scratch.open("scan.sigmf-meta", meta);
}

TEST_CASE("a SigMF pair opens by either file, by both, and by its stem") {
    const Scratch scratch;
    const auto meta = scratch.write("a.sigmf-meta", sigmf_meta("ci8", rate));
    const auto data = scratch.write("a.sigmf-data", "\x40\xC0");
    for (const std::vector<std::filesystem::path>& files : {std::vector{meta}, {data}, {data, meta}, {scratch / "a"}})
        CHECK(first_samples(*open_recording({files}), 0, 9) == Samples{{0.5, -0.5}});
    CHECK_REFUSED(open_recording({.files = {meta}, .recording = "b"}), "leave out --recording");
    scratch.write("other.bin", "\x20\x20");
    CHECK(first_samples(*scratch.open("b.sigmf-meta", sigmf_meta("ci8", rate + R"(, "core:dataset": "other.bin")")), 0,
                        9) == Samples{{0.25, 0.25}});
    CHECK_REFUSED(scratch.open("c.sigmf-meta", sigmf_meta("ci8", rate)), "c.sigmf-data: cannot be read");
    CHECK_REFUSED(scratch.open("d.sigmf-data", "ab"), "d.sigmf-meta: cannot be read");
}

TEST_CASE("one recording of a SigMF archive is chosen by name") {
    if (skipped_without(Format::sigmf))
        return;
    const Scratch scratch;
    const std::string meta = sigmf_meta("ri8", rate);
    const auto path =
        scratch.write("two.sigmf", tar_member("x/._a.sigmf-meta", "junk") + tar_member("x/a.sigmf-meta", meta) +
                                       tar_member("b.sigmf-data", "bb") + tar_member("x/a.sigmf-data", "a") +
                                       tar_member("b.sigmf-meta", meta));
    CHECK_REFUSED(open_recording({{path}}), "give --recording, one of: x/a, b");
    CHECK(open_recording({.files = {path}, .recording = "a"})->info.samples == 1);
    CHECK(open_recording({.files = {path}, .recording = "b"})->info.samples == 2);
    CHECK_REFUSED(scratch.open("two.sigmf.gz", "\x1F\x8B\x08 and so on"), "compressed with gzip");
}

TEST_CASE("SigMF metadata as people save them read like the clean file") {
    const RecordingInfo info =
        open_as_sigmf(
            "\xEF\xBB\xBF{\r\n\"global\": {\"core:datatype\": \" CI16_LE\", \"core:sample_rate\": \"2.4 MHz\",\r\n"
            "\"core:num_channels\": 1.0, \"core:offset\": null}, \"captures\": [{\"core:sample_start\": 0.0,\r\n"
            "\"core:frequency\": \"1420405751\", \"core:datetime\": \"17 Nov 2024 03:05:19.5 +01:00\"}]}\r\n")
            ->info;
    CHECK(info.samples == 2);
    CHECK(info.sample_rate_hz == 2.4e6);
    CHECK(info.center_frequency_hz == 1420405751);
    CHECK(format_time(info.start_time.value()) == "2024-11-17T02:05:19.500000000Z");
}

TEST_CASE("bad SigMF metadata are refused with the key and the cause") {
    CHECK_REFUSED(open_as_sigmf(sigmf_meta("ci8")), "--sample-rate");
    CHECK_REFUSED(open_as_sigmf(sigmf_meta("ci16", rate)), "'ci16' is not a SigMF type");
    CHECK_REFUSED(open_as_sigmf(sigmf_meta("ci8", R"(, "core:sample_rate": "2,5")")),
                  "core:sample_rate: '2,5' has a comma");
    CHECK_REFUSED(open_as_sigmf(sigmf_meta("ci8", rate, R"({"core:datetime": "01/02/2024"})")),
                  "day or its month first");
    CHECK_REFUSED(open_as_sigmf(sigmf_meta("ci8", rate + R"(, "core:num_channels": 1e12)")), "core:num_channels");
    CHECK_REFUSED(open_as_sigmf(sigmf_meta("ci8", rate + R"(, "core:dataset": "../secret")")), "not a path");
    CHECK_REFUSED(open_as_sigmf(sigmf_meta("ci8", rate + R"(, "core:metadata_only": true)")), "no samples");
    CHECK_REFUSED(open_as_sigmf("{\n\"global\": {,}"), "line 2");
    CHECK_REFUSED(open_as_sigmf(std::string(100000, '[')), "nested more than 64");
    CHECK_REFUSED(open_as_sigmf("[]"), "not SigMF");
}

TEST_CASE("SigMF captures that simply go on are joined, and a jump is lost time") {
    const auto starts = [](const std::string& second, const std::string& global = "") {
        const std::string first = R"({"core:sample_start": 0, "core:datetime": "2024-01-01T00:00:00.000Z"}, )";
        std::vector<double> times;
        const auto recording =
            open_as_sigmf(sigmf_meta("ri8", rate + global, first + R"({"core:sample_start": 1025, )" + second + "}"),
                          std::string(2000, 'a'));
        for (const Capture& capture : recording->info.captures)
            times.push_back(capture.start_s);
        return times;
    };
    CHECK(starts(R"("core:datetime": "2024-01-01T00:00:01.001Z")") == std::vector<double>{0});
    CHECK(starts(R"("core:datetime": "2024-01-01T00:01:00Z")") == std::vector<double>{0, 60});
    CHECK(starts(R"("core:global_index": 1025)", R"(, "core:offset": 5000)") == std::vector<double>{0});
    CHECK(starts(R"("core:global_index": 1025, "core:datetime": "2024-01-01T00:00:01.02Z")") == std::vector<double>{0});
    CHECK(starts(R"("core:global_index": 3072)") == std::vector<double>{0, 3});

    const auto split = open_as_sigmf(sigmf_meta(
        "ri8", rate + R"(, "core:offset": 100)",
        R"({"core:sample_start": 100}, {"core:sample_start": 104, "core:global_index": 1128}, {"core:sample_start": 999})"));
    CHECK(split->info.captures.at(1).first_sample == 4);
    CHECK_CONTAINS(split->info.warnings.at(0), "cut short");
}

TEST_CASE("no FFT spans a retune, and candidates have each capture's frequency and time") {
    // Captures of 20.5, 20.25 and 20 spectra. An FFT across any of their ends would smear the loud tones.
    std::string data;
    for (const auto& [voltages, count] : {std::pair(Voltages(21, 1024, 1).tone(100, 1e5), 20992U),
                                          std::pair(Voltages(21, 1024, 2).tone(-300, 1e5).tone(50, 200, 4, 5), 20736U),
                                          std::pair(Voltages(20, 1024, 3).tone(100, 1e5).tone(7, 200, 2, 3), 20480U)})
        data += voltages.packed().substr(0, std::size_t{8} * count);
    const auto recording = open_as_sigmf(sigmf_meta("cf32_le", rate, R"(
        {"core:sample_start": 0, "core:frequency": 1e6, "core:datetime": "2024-01-01T00:00:00Z"},
        {"core:sample_start": 20992, "core:frequency": 2e6},
        {"core:sample_start": 41728, "core:frequency": 1e6, "core:datetime": "2025-01-01T00:00:00Z"})"),
                                         data);
    const SearchResult result = search_for(*recording);
    CHECK(listed(result) == "spike 1000007 at 31622402.5, line 1000100, line 1999700, spike 2000050 at 25");
    CHECK(result.valid_spectra == std::vector<std::uint64_t>{40, 20});

    const nlohmann::json meta = nlohmann::json::parse(annotated_sigmf(result, true));
    std::string boxes;
    for (const nlohmann::json& box : meta["annotations"])
        boxes += box["core:label"].get<std::string>() + " " + box["core:sample_start"].dump() + "+" +
                 box["core:sample_count"].dump() + " " + box["core:freq_lower_edge"].dump() + "; ";
    CHECK(boxes == "line 0+20480 1000099.5; line 20992+20480 1999699.5; spike 25088+1024 2000049.5; line 41728+20480 "
                   "1000099.5; spike 43776+1024 1000006.5; ");
    CHECK(meta["global"]["core:extensions"][0]["name"].get<std::string>() == "ozma");
}

TEST_CASE("real SigMF samples start at the capture's frequency") {
    const auto recording = open_as_sigmf(sigmf_meta("ri8", rate, R"({"core:sample_start": 0, "core:frequency": 5000})"),
                                         std::string(1024, 'a'));
    CHECK(Axes(recording->info, 1024).frequency_hz(0, 10) == 5010);
}

TEST_CASE("a burst that fills one of many short captures is a spike, and the FFT fits them") {
    std::string captures = R"({"core:sample_start": 0, "core:frequency": 1e6})";
    for (std::size_t i = 2; i < 128; ++i) // after a long one, they hop, and every other second is lost
        captures += R"(, {"core:sample_start": )" + std::to_string(4096 * i) + R"(, "core:global_index": )" +
                    std::to_string(8192 * i) + R"(, "core:frequency": )" + (i % 2 == 0 ? "1e6}" : "2e6}");
    const auto recording = open_as_sigmf(sigmf_meta("cf32_le", rate, captures),
                                         Voltages(512, 1024).tone(100, 30, 200, 204).tone(100, 60, 201, 202).packed());
    CHECK(listed(search_for(*recording)) == "spike 1000100 at 401.5");
    CHECK(search_axes(recording->info, {}).fft_size() == 4096);
    CHECK_CONTAINS(search(*recording, {.fft_size = 8192, .execution = {{DeviceChoice::Kind::cpu}}}).warnings.at(0),
                   "98.4% of the samples are in captures shorter");
}

TEST_CASE("zero bytes among unsigned SigMF samples are lost data, whatever their width") {
    const auto [type, bytes] = GENERATE(std::pair("cu16_le", 4U), std::pair("cu16_be", 4U), std::pair("ru32_le", 4U));
    const auto recording = open_as_sigmf(sigmf_meta(type, rate),
                                         random_bytes(std::size_t{16} * 1024 * bytes).replace(5000, 100, 100, '\0'));
    CHECK(search_for(*recording).valid_spectra.at(0) == 15);
}

TEST_CASE("a compressed SigMF archive reads as the plain one does, from a file or a pipe") {
    if (skipped_without(Format::sigmf))
        return;
    const Scratch scratch;
    const std::string samples = Voltages(64, 1024).tone(100, 50).packed(Format::cs8);
    scratch.write("a.sigmf", tar_member("a/a.sigmf-data", samples) +
                                 tar_member("a/a.sigmf-meta", sigmf_meta("ci8", rate)) + std::string(1024, '\0'));
    REQUIRE(run_ozma(scratch, "search a.sigmf.gz --device cpu -o file", "gzip -k a.sigmf &&").status == 0);
    REQUIRE(run_ozma(scratch, "search - --device cpu -o pipe", "cat a.sigmf.gz |").status == 0);
    REQUIRE(run_ozma(scratch, "search a.sigmf --device cpu -o plain").status == 0);
    CHECK(read_csv(scratch / "plain/candidates.csv").size() == 1);
    for (const std::string name : {"file", "pipe"})
        CHECK(read_file(scratch / name / "candidates.csv") == read_file(scratch / "plain/candidates.csv"));
    CHECK_REFUSED(scratch.open("cut.sigmf.gz", read_file(scratch / "a.sigmf.gz").substr(0, 90000)), "cut short");
}

TEST_CASE("the NaN and Infinity that Python writes into SigMF metadata count as nothing") {
    const auto recording =
        open_as_sigmf(sigmf_meta("ci8", rate + R"(, "my:snr": [NaN, -Infinity], "my:note": "\"NaN\\")",
                                 R"({"core:sample_start": 0, "core:frequency": NaN})"));
    CHECK_FALSE(recording->info.center_frequency_hz);
    CHECK(nlohmann::json::parse(recording->info.sigmf->metadata)["global"]["my:note"] == "\"NaN\\");
}

} // namespace
} // namespace ozma::test
