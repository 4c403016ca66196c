// Other people's recordings, with an answer key, in $OZMA_REAL_DATA. The tests are skipped without them.
#include "pipeline/number.hpp"
#include "pipeline/search/search.hpp"
#include "pipeline/stream/tiling.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

#include <nlohmann/json.hpp>

#include <iostream>
#include <numeric>

namespace ozma::test {
namespace {

std::filesystem::path real_data() {
    const char* const chosen = std::getenv("OZMA_REAL_DATA");
    return chosen != nullptr ? chosen : OZMA_SOURCE_DIR "/../shared/data";
}

bool skipped() {
    const bool absent = !exists(real_data() / "expected.json");
    if (absent)
        std::cout << "SKIPPED: no real recordings in " << real_data() << '\n';
    return absent;
}

const nlohmann::json& key() {
    static const nlohmann::json answers = nlohmann::json::parse(read_file(real_data() / "expected.json"));
    return answers;
}

std::unique_ptr<Recording> open(const std::string& name, bool give_rate = false) {
    return open_recording(
        {.files = {real_data() / name},
         .sample_rate_hz = give_rate ? std::optional<double>(key()[name]["sample_rate_hz"]) : std::nullopt});
}

void check_first_samples(const Recording& recording, std::size_t stream, const nlohmann::json& expected) {
    const Samples samples = first_samples(recording, stream, expected.size());
    REQUIRE(samples.size() == expected.size());
    for (std::size_t i = 0; i < samples.size(); ++i) {
        const bool pair = expected[i].is_array();
        CHECK(samples[i].real() == Approx((pair ? expected[i][0] : expected[i]).get<double>()).epsilon(1e-5));
        CHECK(samples[i].imag() == Approx(pair ? expected[i][1].get<double>() : 0).epsilon(1e-5));
    }
}

// On FFTW, and on OpenCL with every result verified.
SearchSettings either_device() {
    const bool opencl = GENERATE(false, true);
    return {.device = {opencl ? DeviceChoice::Kind::opencl : DeviceChoice::Kind::cpu}, .verify = opencl};
}

TEST_CASE("real recordings decode as the key says") {
    if (skipped())
        return;
    const auto [name, give_rate] =
        GENERATE(std::pair("guppi/sample_puppi.raw", false), std::pair("guppi/sample_blc.raw", false),
                 std::pair("guppi/sample_vegas.raw", false), std::pair("vdif/sample.vdif", false),
                 std::pair("vdif/sample_bps1.vdif", true), std::pair("vdif/sample_mwa.vdif", true),
                 std::pair("vdif/sample_arochime.vdif", true), std::pair("iq/modes1.cu8", true),
                 std::pair("iq/voyager1_sideband.cf32", true));
    INFO(name);
    const nlohmann::json& expected = key()[name];
    const auto recording = open(name, give_rate);
    const RecordingInfo& info = recording->info;
    CHECK(info.samples == expected["sample_count"]);
    CHECK(info.sample_rate_hz == Approx(expected["sample_rate_hz"].get<double>()).epsilon(1e-12));
    CHECK(info.sample_format.bits == expected["bits"]);
    CHECK(info.sample_format.complex == expected["complex"]);
    CHECK(info.channels() == expected["channels"].get<std::size_t>() * expected.value("threads", 1U));
    if (expected["start_time_utc"].is_string())
        CHECK(std::abs((info.start_time.value() - parse_time(expected["start_time_utc"].get<std::string>())).count()) <
              1000);
    if (info.format == Format::guppi)
        CHECK(info.center_frequency_hz.value() == Approx(expected["centre_frequency_hz"].get<double>()).epsilon(1e-14));
    if (info.samples == 0)
        return;

    std::size_t stream = 0;
    for (const nlohmann::json& samples : expected["first_samples"])
        check_first_samples(*recording, stream++, samples);
    stream = 0;
    for (const double mean_power : expected["mean_power_first_16_streams"]) {
        double sum = 0;
        for (const std::complex<double> sample : first_samples(*recording, stream++, info.samples))
            sum += std::norm(sample);
        CHECK(sum / real(info.samples) == Approx(mean_power).epsilon(1e-5));
    }
}

TEST_CASE("a real VDIF file whose threads disagree on the time is read whole") {
    if (skipped())
        return;
    const auto recording = open("vdif/sample_vlbi.vdif");
    CHECK_CONTAINS(recording->info.warnings.at(0), "disagree");
    for (std::size_t thread = 0; thread < 8; ++thread)
        CHECK((first_samples(*recording, thread, 99999) == first_samples(*open("vdif/sample.vdif"), thread, 99999)));
    CHECK_REFUSED(open("vdif/sample_drao_corrupted.vdif"), "damaged");
}

TEST_CASE("the tones in the VLBA recording are found") {
    if (skipped())
        return;
    const SearchResult result = search(*open("vdif/sample.vdif"), either_device());
    REQUIRE(result.candidates.size() == 3);
    for (std::size_t i = 0; i < 3; ++i) {
        const nlohmann::json& signal = key()["vdif/sample.vdif"]["signals"][i];
        CHECK("thread" + std::to_string(result.candidates[i].channel) == signal["stream"].get<std::string>());
        CHECK(result.candidates[i].frequency_hz == signal["baseband_hz"]);
        CHECK(result.candidates[i].power ==
              Approx(signal["power_over_local_median"].get<double>() * std::log(2)).epsilon(0.2));
    }
}

TEST_CASE("the two lines in the Voyager sideband are found, and nothing else") {
    if (skipped())
        return;
    const SearchResult result = search(*open("iq/voyager1_sideband.cf32", true), either_device());
    REQUIRE(result.candidates.size() == 2);
    const auto [low, high] = std::minmax(result.candidates[0].frequency_hz, result.candidates[1].frequency_hz);
    CHECK(low == Approx(-160.472734));
    CHECK(high == Approx(159.34876));
}

// The strongest bin of any spectrum, leaving out bin 0, against the mean of all.
void check_strongest_bin(Backend& backend, const Recording& recording, const nlohmann::json& expected) {
    constexpr std::size_t size = 32768;
    const Tiling tiling(Axes(recording.info, size));
    const auto engine = backend.make_engine({{size, recording.info.sample_format}, {0, size}, 32, 32});
    const std::vector<float> weights(size);
    const auto rows = engine->power({tiling.load(recording, 0, *engine).at(0).frames, 1, weights}).rows;
    std::size_t best = 1;
    for (std::size_t i = 0; i < rows.size(); ++i)
        best = i % size != 0 && rows[i] > rows[best] ? i : best;
    CHECK(best / size == expected["spectrum"]);
    CHECK(best % size == expected["bin"]);
    const double mean = std::reduce(rows.begin(), rows.end(), 0.0) / real(rows.size());
    CHECK(rows[best] / mean == Approx(expected["power_over_mean_of_all"].get<double>()).epsilon(1e-4));
}

TEST_CASE("SETI@home work units have the key's samples and strongest bins") {
    if (skipped())
        return;
    const SearchSettings settings = either_device();
    const std::unique_ptr<Backend> backend = open_backend(settings.device);
    std::size_t units = 0;
    for (const auto& entry : key().items()) {
        if (!entry.key().ends_with(".wu"))
            continue;
        INFO(entry.key());
        const nlohmann::json& expected = entry.value();
        const auto recording = open(entry.key());
        CHECK(recording->info.samples == expected["sample_count"]);
        CHECK(recording->info.sample_rate_hz == expected["sample_rate_hz"]);
        CHECK(recording->info.center_frequency_hz.value() == expected["bin0_frequency_hz"]);
        check_first_samples(*recording, 0, expected["first_samples"]);
        check_strongest_bin(*backend, *recording, expected["strongest_32k_bin_except_0"]);
        CHECK(search(*recording, settings).warnings.empty());
        ++units;
    }
    CHECK(units == 10);
}

} // namespace
} // namespace ozma::test
