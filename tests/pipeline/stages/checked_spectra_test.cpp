#include "pipeline/stages/spectra/spectra_stage.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/signals.hpp"

#include <cstring>
#include <numeric>

namespace ozma::test {
namespace {

// Call 0 is the known-answer test's.
using Fault = std::function<void(std::size_t call, std::vector<float>& rows, std::vector<float>& peaks)>;

// Stands in for a device's stage, and spoils FFTW's results.
class FaultyStage final : public SpectraStage {
public:
    FaultyStage(const SpectraSpec& spec, const SampleBuffer& buffer, const Fault& fault, std::size_t& calls)
        : stage_(make_host_spectra(spec, buffer)), fault_(fault), calls_(calls) {}

    Power power(const PowerRequest& request) override {
        const Power right = stage_->power(request);
        rows_.assign(right.rows.begin(), right.rows.end());
        peaks_.assign(right.peaks.begin(), right.peaks.end());
        fault_(calls_++, rows_, peaks_);
        return {rows_, peaks_};
    }

private:
    std::unique_ptr<SpectraStage> stage_;
    const Fault& fault_;
    std::size_t& calls_;
    std::vector<float> rows_;
    std::vector<float> peaks_;
};

struct Spectrogram {
    std::vector<float> rows;
    bool is_from_device = false;
    std::vector<std::string> warnings;
};

// Six buffers of 16 spectra, on an OpenCL device whose stage has the fault, if there is one.
Spectrogram spectrogram_with(const Fault& fault, bool verify) {
    constexpr std::size_t size = 256;
    constexpr std::size_t frames = 16;
    const std::string samples = Voltages(6 * frames, size).tone(20, 1).packed();
    const SpectraSpec spec{{size, fft::cf32}, {0, size}, frames, frames};
    const ExecutionOptions execution{.device = {fault ? DeviceChoice::Kind::opencl : DeviceChoice::Kind::cpu},
                                     .verify = verify};
    std::vector<std::uint32_t> all(frames);
    std::iota(all.begin(), all.end(), 0);
    const std::vector<float> weights(size, 1);

    Spectrogram made;
    std::size_t calls = 0;
    const auto make_faulty = [&](const SpectraSpec& own, SampleBuffer& buffer) {
        return std::make_unique<FaultyStage>(own, buffer, fault, calls);
    };
    run_on_device(execution, {.warning = [&](const std::string& text) { made.warnings.push_back(text); }},
                  [&](const Backend& backend) {
                      made.rows.clear();
                      made.is_from_device = backend.device != nullptr;
                      SpectraStages stages = backend.device ? SpectraStages({}, make_faulty, spec, execution.checks())
                                                            : SpectraStages({}, spec, execution.checks());
                      SampleBuffer buffer({}, spec.buffer_bytes());
                      const std::unique_ptr<SpectraStage> stage = stages.make(buffer);
                      for (std::size_t first = 0; first < samples.size(); first += spec.buffer_bytes()) {
                          std::memcpy(buffer.on_host().data(), &samples[first], spec.buffer_bytes());
                          buffer.mark_filled(spec.buffer_bytes());
                          std::ranges::copy(stage->power({all, 1, weights}).rows, std::back_inserter(made.rows));
                      }
                  });
    return made;
}

void check_redone_on_fftw(const Fault& fault, const std::string& cause) {
    const Spectrogram made = spectrogram_with(fault, false);
    CHECK_FALSE(made.is_from_device);
    CHECK((made.rows == spectrogram_with({}, false).rows));
    CHECK_CONTAINS(made.warnings.at(0), cause);
}

TEST_CASE("a sound device passes every check") {
    const Spectrogram made = spectrogram_with([](std::size_t, auto&, auto&) {}, GENERATE(false, true));
    CHECK(made.is_from_device);
    CHECK(made.warnings.empty());
    CHECK((made.rows == spectrogram_with({}, false).rows));
}

TEST_CASE("a device that is wrong from the start fails the known-answer test") {
    check_redone_on_fftw([](std::size_t, auto& rows, auto&) { rows[100] *= 1.01F; }, "known-answer test");
    check_redone_on_fftw([](std::size_t, auto& rows, auto&) { rows[0] = std::nanf(""); }, "known-answer test");
}

TEST_CASE("a device that goes wrong later is caught by the sampled checks") {
    check_redone_on_fftw([](std::size_t call, auto& rows, auto&) { rows.back() *= call > 0 ? 1.01F : 1; },
                         "a bin's power");
    check_redone_on_fftw(
        [](std::size_t call, auto&, auto& peaks) {
            for (float& peak : peaks)
                peak *= call > 5 ? 0.9F : 1;
        },
        "a spectrum's peak");
}

TEST_CASE("a wrong sum that may be checked later is caught when the checks are finished") {
    const SpectraSpec spec{{256, fft::cf32}, {0, 256}, 24, 2};
    const std::string samples = Voltages(24, 256).packed();
    const float factor = GENERATE(1.0F, 1.01F);
    const Fault fault = [&](std::size_t call, auto& rows, auto&) { rows[7] *= call > 0 ? factor : 1; };
    std::size_t calls = 0;
    SpectraStages stages(
        {},
        [&](const SpectraSpec& own, SampleBuffer& buffer) {
            return std::make_unique<FaultyStage>(own, buffer, fault, calls);
        },
        spec, Checks::sampled);
    SampleBuffer buffer({}, spec.buffer_bytes());
    const std::unique_ptr<SpectraStage> stage = stages.make(buffer);
    std::memcpy(buffer.on_host().data(), samples.data(), samples.size());
    buffer.mark_filled(samples.size());
    const std::vector<std::uint32_t> frames{9, 10, 12, 17, 18, 23};
    stage->power({.frames = frames, .row_frames = 3, .weights = {}, .may_check_later = true});
    std::ranges::fill(buffer.on_host(), std::byte{0});
    if (factor == 1)
        CHECK_NOTHROW(stage->finish_checks());
    else
        CHECK_THROWS_AS(stage->finish_checks(), MismatchError);
}

TEST_CASE("a device that fails outright is replaced by FFTW") {
    check_redone_on_fftw(
        [](std::size_t call, auto&, auto&) {
            if (call == 4)
                throw DeviceError("it fell off the bus");
        },
        "fell off the bus");
}

TEST_CASE("verifying catches one wrong bin in one tile") {
    const Fault fault = [](std::size_t call, auto& rows, auto&) { rows[7] *= call == 5 ? 1.002F : 1; };
    CHECK_CONTAINS(error_of<MismatchError>([&] { spectrogram_with(fault, true); }), " disagrees with FFTW");
}

} // namespace
} // namespace ozma::test
