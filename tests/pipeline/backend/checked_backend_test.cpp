#include "pipeline/stages/spectra/fftw_backend.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/signals.hpp"

#include <atomic>

namespace ozma::test {
namespace {

using Fault = std::function<void(std::size_t call, std::vector<float>& rows, std::vector<float>& peaks)>;

// Poses as an OpenCL device, and spoils FFTW's results. Call 0 is the known-answer test's.
class FaultyBackend final : public Backend {
public:
    explicit FaultyBackend(Fault fault) : fault_(std::move(fault)) {}

    [[nodiscard]] std::string name() const override { return "Faulty GPU"; }
    [[nodiscard]] bool is_opencl() const override { return true; }
    std::unique_ptr<SpectraStage> make_engine(const SpectraSpec& spec) override {
        return std::make_unique<FaultyEngine>(*this, spec);
    }

private:
    struct FaultyEngine final : SpectraStage {
        FaultyEngine(FaultyBackend& owner, const SpectraSpec& spec)
            : backend(owner), engine(make_fftw_backend()->make_engine(spec)) {}

        std::span<std::byte> samples() override { return engine->samples(); }
        void load(std::size_t bytes) override { engine->load(bytes); }
        Power power(const PowerRequest& request) override {
            const Power right = engine->power(request);
            rows.assign(right.rows.begin(), right.rows.end());
            peaks.assign(right.peaks.begin(), right.peaks.end());
            backend.fault_(backend.calls_++, rows, peaks);
            return {rows, peaks};
        }

        FaultyBackend& backend;
        std::unique_ptr<SpectraStage> engine;
        std::vector<float> rows;
        std::vector<float> peaks;
    };

    Fault fault_;
    std::atomic<std::size_t> calls_ = 0;
};

const Recording& six_tiles() {
    static const MemoryRecording recording(Voltages(24576, 256).tone(20, 1));
    return recording;
}

SearchResult search_with(const Fault& fault, bool verify) {
    return search_on(std::make_unique<FaultyBackend>(fault), six_tiles(),
                     {.fft_size = 256, .execution = {.verify = verify, .threads = 1}});
}

void check_redone_on_fftw(const Fault& fault, const std::string& cause) {
    const SearchResult result = search_with(fault, false);
    CHECK(result.device == "FFTW");
    CHECK(result.candidates == search_for(six_tiles()).candidates);
    CHECK_CONTAINS(result.warnings.at(0), cause);
}

TEST_CASE("a sound device passes every check") {
    const SearchResult result = search_with([](std::size_t, auto&, auto&) {}, GENERATE(false, true));
    CHECK(result.device == "Faulty GPU");
    CHECK(result.warnings.empty());
    CHECK(listed(result) == "line 20");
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
    CHECK_CONTAINS(error_of<MismatchError>([&] { search_with(fault, true); }), "Faulty GPU disagrees with FFTW");
}

} // namespace
} // namespace ozma::test
