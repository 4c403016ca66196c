#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/streams.hpp"

namespace ozma::test {
namespace {

const InputSettings radio_tuning{.files = {}, .sample_rate_hz = 100e3, .center_frequency_hz = 1420e6};

// With 100,000 samples of CS8.
struct PlayedRadio {
    [[nodiscard]] std::string name(const std::string& arguments) const { return test_radio(file, arguments); }
    [[nodiscard]] std::unique_ptr<LiveInput> open(const std::string& arguments,
                                                  const InputSettings& settings = radio_tuning,
                                                  const RadioSettings& radio = {}) const {
        auto input = open_live(settings, name(arguments), clock.reader(), radio);
        input->start(1'000'000);
        return input;
    }

    Scratch scratch;
    std::string bytes = random_bytes(200'000);
    std::filesystem::path file = scratch.write("samples", bytes);
    HandClock clock;
};

Contents until_unplugged(LiveInput& input) {
    const LiveInput::Arrived arrived = await(input, 1'000'000);
    CHECK_CONTAINS(arrived.failure.value_or(""), "is it unplugged?");
    return contents_of(*input.window(arrived.samples));
}

TEST_CASE("a radio gives its own samples, at the rate and frequency that it took") {
    const PlayedRadio radio;
    if (radio.name("").empty()) {
        CHECK_REFUSED(open_live(radio_tuning, "soapy:driver=ozma_test"), "built without SoapySDR");
        return;
    }
    const auto [native, used, format] =
        GENERATE(std::tuple("CS8", "CS8", Format::cs8), std::tuple("CU8", "CU8", Format::cu8),
                 std::tuple("CS12", "CS16", Format::cs16));
    const auto input = radio.open("stamps=1,corrects=1,log=" + (radio.scratch / "log").string() + ",native=" + native,
                                  {.files = {}, .sample_rate_hz = 100.2e3, .center_frequency_hz = 1420.4057e6},
                                  {.gain_db = 29.7, .ppm = -12});
    CHECK(input->info().format == format);
    CHECK(input->info().sample_rate_hz == 100e3);
    CHECK(input->info().center_frequency_hz == 1420.406e6);
    CHECK(input->info().notices.size() == 2);
    CHECK(read_file(radio.scratch / "log") == used + std::string(" gain 30 ppm -12"));
    CHECK((until_unplugged(*input).bytes.at(0) == radio.bytes));
    CHECK(input->faults() == StreamFaults{});
    CHECK(!input->is_replay());
}

TEST_CASE("a radio that cannot correct its crystal is tuned and labelled for the error") {
    const PlayedRadio radio;
    if (radio.name("").empty())
        return;
    const auto input = radio.open("", radio_tuning, {.ppm = 50});
    CHECK(input->info().sample_rate_hz == Approx(100'005).epsilon(1e-12));
    CHECK(*input->info().center_frequency_hz == Approx(1419.929e6 * 1.00005).epsilon(1e-12));
    CHECK_CONTAINS(input->info().notices.back(), "give --gain");
}

TEST_CASE("a radio's overflow, or a jump in its stamps, is a counted gap of the right length") {
    PlayedRadio radio;
    if (radio.name("").empty())
        return;
    // Without stamps, the clock must show the loss. The first part is 1000 samples, as is the one after the loss.
    const std::string how = GENERATE("stamps=1", "stamps=1,quietly=1", "end=failure");
    const auto input = radio.open(how + ",lose=30500:20000,hold=" + (radio.scratch / "go").string());
    radio.clock.set(how.starts_with("stamps") ? 0 : 0.505 + 1e-6);
    radio.scratch.write("go", "");
    const Contents found = until_unplugged(*input);
    CHECK((found.bytes.at(0) == std::string(radio.bytes).replace(61'000, 40'000, 40'000, '\0')));
    CHECK((found.gaps.at(0) == decltype(found.gaps)::value_type{{61'000, 101'000}}));
    CHECK(input->faults() == StreamFaults{.lost_samples = 20'000, .overflows = 1});
}

TEST_CASE("a radio that falls silent fails, unless it is stopped first") {
    PlayedRadio radio;
    if (radio.name("").empty())
        return;
    const auto input = radio.open("end=silence");
    await(*input, 100'000);
    const bool is_stopped = GENERATE(false, true);
    if (is_stopped)
        input->stop();
    else
        radio.clock.set(11);
    const LiveInput::Arrived arrived = await(*input, 1'000'000);
    CHECK(arrived.samples.end == 100'000);
    CHECK_CONTAINS(arrived.failure.value_or("stopped"), is_stopped ? "stopped" : "no samples for 10 s");
}

TEST_CASE("a radio that is not tuned, or not there, is refused") {
    const PlayedRadio radio;
    if (radio.name("").empty())
        return;
    CHECK_REFUSED(radio.open("", {.files = {}, .sample_rate_hz = 1e6}), "give --sample-rate and --center-frequency");
    CHECK_REFUSED(open_live(radio_tuning, test_radio(radio.scratch / "none")), "no such radio");
    InputSettings settings = radio_tuning;
    settings.format = Format::cs1;
    CHECK_REFUSED(radio.open("", settings), "does not give cs1");
}

} // namespace
} // namespace ozma::test
