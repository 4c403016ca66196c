#include "pipeline/core/number.hpp"
#include "pipeline/run/search.hpp"
#include "pipeline/stream/tiling.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/examples.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/real_data.hpp"
#include "tests/support/tracks.hpp"

#include <nlohmann/json.hpp>

#include <numeric>

namespace ozma::test {
namespace {

const nlohmann::json& key() {
    static const nlohmann::json answers = nlohmann::json::parse(read_file(real_data() / "expected.json"));
    return answers;
}

std::unique_ptr<Recording> open(const std::string& name, bool give_rate = false) {
    InputSettings settings{{real_data() / name}};
    if (give_rate)
        settings.sample_rate_hz = key()[name]["sample_rate_hz"].get<double>();
    if (name.ends_with(".m5b")) {
        settings.channel_count = 8;
        settings.bits = 2;
        settings.reference_date = parse_time("2014-01-01");
    }
    return open_recording(settings);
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
    return {.execution = {.device = {opencl ? DeviceChoice::Kind::opencl : DeviceChoice::Kind::cpu}, .verify = opencl}};
}

TEST_CASE("real recordings decode as the key says") {
    if (skipped())
        return;
    const auto [name, give_rate] =
        GENERATE(std::pair("guppi/sample_puppi.raw", false), std::pair("guppi/sample_blc.raw", false),
                 std::pair("guppi/sample_vegas.raw", false), std::pair("vdif/sample.vdif", false),
                 std::pair("vdif/sample_bps1.vdif", true), std::pair("vdif/sample_mwa.vdif", true),
                 std::pair("vdif/sample_arochime.vdif", true), std::pair("iq/modes1.cu8", true),
                 std::pair("iq/voyager1_sideband.cf32", true), std::pair("iq/voyager1_carrier_0011.cf32", true),
                 std::pair("dada/sample.dada", false), std::pair("dada/sample_mkbf.dada", false),
                 std::pair("mark5b/sample.m5b", true), std::pair("sigmf/V16-beacon-NB-IoT-uplink.sigmf-meta", false),
                 std::pair("wav/20200813T065220Z_77500_HB9ODP_iq.wav", false));
    INFO(name);
    const nlohmann::json& expected = key()[name];
    const auto recording = open(name, give_rate);
    const RecordingInfo& info = recording->info;
    CHECK(info.samples == expected["sample_count"]);
    CHECK(info.sample_rate_hz == Approx(expected["sample_rate_hz"].get<double>()).epsilon(1e-12));
    CHECK(info.sample_format.bits == expected["bits"]);
    CHECK(info.sample_format.complex == expected["complex"]);
    CHECK(info.channels() == expected["channels"].get<std::size_t>() * expected.value("threads", 1U));
    const double beyond_key_s = name == std::string("dada/sample_mkbf.dada") ? 107083414e-12 : 0; // its PICOSECONDS
    if (expected["start_time_utc"].is_string())
        CHECK(seconds_between(parse_time(expected["start_time_utc"].get<std::string>()), info.start_time.value()) ==
              Approx(beyond_key_s).margin(1e-6));
    if (expected["centre_frequency_hz"].is_number() && !give_rate)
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
        CHECK(sum / to_double(info.samples) == Approx(mean_power).epsilon(1e-5));
    }
}

TEST_CASE("a real VDIF file whose threads disagree on the time is read whole") {
    if (skipped())
        return;
    const auto recording = open("vdif/sample_vlbi.vdif");
    CHECK_CONTAINS(recording->info.warnings.at(0), "disagree");
    for (std::size_t thread = 0; thread < 8; ++thread)
        CHECK((first_samples(*recording, thread, 99999) == first_samples(*open("vdif/sample.vdif"), thread, 99999)));
    CHECK_REFUSED(open("vdif/sample_drao_corrupted.vdif"), "scrambled");
}

TEST_CASE("real files that are not what they seem are named for what they are") {
    if (skipped())
        return;
    CHECK_REFUSED(open("dada/stokes_ef.dada"), "detected power");
    CHECK_REFUSED(search(*open("guppi/sample_vegas.raw"), {}), "no complete block");
    CHECK_REFUSED(open("setiathome/PG0009_v8.result.sah"), "is a SETI@home result");
    CHECK_CONTAINS(open("vdif/sample_mwa.vdif", true)->info.warnings.at(0), "two's complement");
    CHECK(open("vdif/sample_arochime.vdif", true)->info.warnings.empty());
}

TEST_CASE("real filterbanks decode as the key says") {
    if (skipped())
        return;
    const std::string name =
        GENERATE("fil/FRB180417_beam28.fil", "fil/gbt_sgrb2_sample.fil", "fil/setigen_injected_test.fil");
    const nlohmann::json& expected = key()[name];
    const auto recording = open(name);
    const RecordingInfo& info = recording->info;
    CHECK(info.samples == expected["spectra"]);
    CHECK(info.stored_channels() == expected["nchans"]);
    CHECK(Axes(info, 1).frequency_hz(0, 0) == Approx(1e6 * expected["fch1"].get<double>()).epsilon(1e-14));
    CHECK(std::abs(seconds_between(info.start_time.value(),
                                   parse_time(expected["start_time_utc"].get<std::string>()))) < 1e-6);
    const std::vector<float> first = first_spectrum(*recording, 8);
    for (std::size_t i = 0; i < 8; ++i)
        CHECK(first.at(i) == Approx(expected["first_values"][i].get<double>()).epsilon(1e-6));
    const std::vector<float> mean = search(*recording, {}).mean_spectrum;
    CHECK(std::reduce(mean.begin(), mean.end(), 0.0) / to_double(mean.size()) ==
          Approx(expected["mean"].get<double>()).epsilon(1e-5));
}

TEST_CASE("the tones in the Mark5B and KiwiSDR recordings are found") {
    if (skipped())
        return;
    CHECK(listed(search(*open("wav/20200813T065220Z_77500_HB9ODP_iq.wav"), {})) == "line 77500");
    const Candidate best = search(*open("mark5b/sample.m5b", true), {}).candidates.at(0);
    CHECK(best.channel == 7);
    CHECK(best.frequency_hz == Approx(750400).margin(1000));
}

TEST_CASE("the tones in the VLBA recording are found", "[slow]") {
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

// A packet is a carrier that is keyed at 1 MHz, for about as long as one of these spectra.
TEST_CASE("the spikes in the ADS-B recording are the transponder's carrier and its keying") {
    if (skipped())
        return;
    std::vector<Candidate> spikes = search(*open("iq/modes1.cu8", true), {.fft_size = 256}).candidates;
    std::erase_if(spikes, [](const Candidate& row) { return row.kind != Kind::spike; });
    CHECK(spikes.size() > 80);
    for (const Candidate& spike : spikes)
        CHECK(std::remainder(spike.frequency_hz, 1e6) == Approx(-66e3).margin(12e3));
}

TEST_CASE("the drift search finds setigen's track and the Voyager lines, and nothing in Green Bank's noise") {
    if (skipped())
        return;
    const std::string name = "fil/setigen_injected_test.fil";
    const nlohmann::json& signal = key()[name]["signals"][0];
    const SearchSettings settings{.searches = {"drift"}, .own = ByType::of(DriftSettings{.max_hz_per_s = 12})};
    const auto recording = open(name);
    const double drift = signal["drift_hz_per_s"];
    const double start_hz = 1e6 * signal["start_mhz"].get<double>() - drift / recording->info.sample_rate_hz / 2;
    CHECK(mismatches(search(*recording, settings), {{start_hz, drift}}, 1.5) == none_wrong);
    CHECK(search(*open("fil/gbt_sgrb2_sample.fil"), settings).candidates.empty());
    CHECK(mismatches(search(*open("iq/voyager1_sideband.cf32", true), settings), {{-160.4, 0}, {159.5, 0}}) ==
          none_wrong);
}

// The strongest bin of any spectrum, leaving out bin 0, against the mean of all.
void check_strongest_bin(const Backend& backend, const Recording& recording, const nlohmann::json& expected) {
    constexpr std::size_t size = 32768;
    const Axes axes(recording.info, size);
    const Tiling tiling(axes, search_tile_shape(axes));
    const SpectraSpec spec{{size, recording.info.sample_format}, {0, size}, 32, 32};
    SpectraStages stages(backend, spec, Checks::sampled);
    SampleBuffer buffer(backend, spec.buffer_bytes());
    const std::unique_ptr<SpectraStage> stage = stages.make(buffer);
    const std::vector<float> weights(size);
    const TileBytes tile =
        tiling.read([&](const ReadRequest& request) { return recording.read(request); }, 0, buffer.on_host());
    buffer.mark_filled(tile.bytes.size());
    const auto rows = stage->power({tiling.frames_of(tile, axes).at(0).frames, 1, weights}).rows;
    std::size_t best = 1;
    for (std::size_t i = 0; i < rows.size(); ++i)
        best = i % size != 0 && rows[i] > rows[best] ? i : best;
    CHECK(best / size == expected["spectrum"]);
    CHECK(best % size == expected["bin"]);
    const double mean = std::reduce(rows.begin(), rows.end(), 0.0) / to_double(rows.size());
    CHECK(rows[best] / mean == Approx(expected["power_over_mean_of_all"].get<double>()).epsilon(1e-4));
}

TEST_CASE("SETI@home work units have the key's samples and strongest bins", "[slow]") {
    if (skipped())
        return;
    const SearchSettings settings = either_device();
    const Backend backend = open_backend(settings.execution.device);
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
        check_strongest_bin(backend, *recording, expected["strongest_32k_bin_except_0"]);
        CHECK(search(*recording, settings).warnings.empty());
        ++units;
    }
    CHECK(units == 10);
}

TEST_CASE("FRB 180417 is the one candidate of a blind pulse search") {
    if (skipped())
        return;
    const SearchResult result =
        search_pulses(*open("fil/FRB180417_beam28.fil"), {}, GENERATE(SearchSettings{}, verified_on_opencl));
    REQUIRE(result.candidates.size() == 1);
    const Candidate& burst = result.candidates[0];
    CHECK(*burst.dm == Approx(475).margin(3));
    CHECK(burst.time_s == Approx(2.028).margin(0.0025)); // its width
    CHECK(burst.sigma >= 14);
    CHECK(burst.flags.empty());
}

TEST_CASE("FRB 180417 is the same candidate in PSRFITS as in its .fil") {
    if (skipped() || skipped_without(Format::psrfits))
        return;
    const SearchResult fits = search_pulses(*open("psrfits/FRB180417_beam28.fits"), {});
    REQUIRE(fits.candidates.size() == 1);
    std::vector<Candidate> from_fil = search_pulses(*open("fil/FRB180417_beam28.fil"), {}).candidates;
    // The two headers name different telescopes, and light crosses the Earth in 43 ms.
    std::optional<double>& barycentric_mjd = from_fil.at(0).barycentric_mjd;
    CHECK(barycentric_mjd.value_or(0) ==
          Approx(fits.candidates[0].barycentric_mjd.value_or(0)).epsilon(0).margin(0.043 / 86400));
    barycentric_mjd = fits.candidates[0].barycentric_mjd;
    CHECK(fits.candidates == from_fil);
    CHECK(*fits.candidates[0].dm == Approx(475).margin(2));
}

TEST_CASE("folding finds J1807-0847 in PRESTO's series and in SIGPROC's") {
    if (skipped())
        return;
    const auto recording = open(GENERATE("series/GBT_J1807-0847.dat", "series/GBT_J1807-0847.tim"));
    const Candidate best =
        search_pulses(*recording,
                      {.channel_dm = recording->info.spectra->channel_dm, .min_period_s = 0.05, .max_period_s = 2})
            .candidates.at(0);
    CHECK(best.kind == Kind::periodic);
    CHECK(*best.period_s == Approx(0.163716).margin(1e-5));
    CHECK(*best.dm == Approx(112.38).margin(0.01));
    CHECK(best.snr > 200);

    SearchSettings settings{.searches = {"pulsar"}, .execution = {.device = {DeviceChoice::Kind::cpu}}};
    settings.own.put(PulseSettings{.channel_dm = recording->info.spectra->channel_dm});
    const Candidate top = search(*recording, settings).candidates.at(0);
    CHECK(*top.period_s == Approx(0.163716).margin(1e-5));
    CHECK(top.snr > 200);
    CHECK(top.flags.empty());
}

} // namespace
} // namespace ozma::test
