#include "pipeline/stages/spectra/checked_backend.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/stages/spectra/fftw_power.hpp"
#include "pipeline/stages/spectra/test_input.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <random>

namespace ozma {
namespace {

constexpr std::uint64_t batches_per_full_check = 256;
// A request for very long transforms holds only a few, and checking one of each would be most of the work.
constexpr std::size_t points_per_unchecked_frame = 32768;

// Rounding moves a bin's amplitude by a share of itself, through the sums, and by a share of the whole spectrum's,
// through the transform. Both allowances are over five times what correct devices use, and far below the noise.
bool agree(float found, float expected, double total_power) {
    if (!std::isfinite(expected))
        return true; // the samples overflow a float, which is not the device's fault
    const double amplitude = std::sqrt(to_double(expected));
    return std::abs(std::sqrt(to_double(found)) - amplitude) <=
           2e-4 * amplitude + 1e-6 * std::sqrt(total_power) + 1e-18;
}

// Throws unless `found` is `expected` but for rounding. `found.rows` may be left empty.
void compare(const SpectraSpec& spec, const PowerRequest& request, const Power& found, const Power& expected) {
    const std::size_t bins = spec.band.bins;
    const std::size_t streams = spec.transform.streams;
    std::vector<double> totals; // [row][stream]
    for (std::size_t first = 0; first < expected.rows.size(); first += bins) {
        const std::span<const float> row = expected.rows.subspan(first, bins);
        totals.push_back(std::reduce(row.begin(), row.end(), 0.0));
    }
    for (std::size_t i = 0; i < found.rows.size(); ++i)
        if (!agree(found.rows[i], expected.rows[i], totals[i / bins]))
            throw MismatchError(
                fmt::format("a bin's power is {:.7g} where FFTW gives {:.7g}", found.rows[i], expected.rows[i]));

    const double largest_weight = std::ranges::max(request.weights);
    for (std::size_t i = 0; i < found.peaks.size(); ++i) {
        const double total = totals[i / streams / request.row_frames * streams + i % streams];
        if (std::isfinite(total) && !agree(found.peaks[i], expected.peaks[i], total * largest_weight))
            throw MismatchError(
                fmt::format("a spectrum's peak is {:.7g} where FFTW gives {:.7g}", found.peaks[i], expected.peaks[i]));
    }
}

// Double precision goes with checking everything.
template <typename Real>
class CheckedEngine final : public SpectraStage {
public:
    CheckedEngine(std::unique_ptr<SpectraStage> engine, const SpectraSpec& spec, std::atomic<std::uint64_t>& batches)
        : engine_(std::move(engine)), spec_(spec), reference_(spec), batches_(batches) {}

    std::span<std::byte> samples() override { return engine_->samples(); }
    const cl::Buffer* samples_on_device() override { return engine_->samples_on_device(); }

    void load(std::size_t bytes) override {
        whole_batch_ = std::is_same_v<Real, double> || batches_++ % batches_per_full_check == 0;
        engine_->load(bytes);
    }

    Power power(const PowerRequest& request) override {
        const Power found = engine_->power(request);
        if (whole_batch_)
            compare(spec_, request, found, reference_.power(samples(), request));
        else if ((unchecked_frames_ += request.frames.size()) >= spec_.transform.size / points_per_unchecked_frame)
            check_one_frame(request, found);
        return found;
    }

private:
    void check_one_frame(PowerRequest request, const Power& found) {
        unchecked_frames_ = 0;
        const std::size_t index = random_() % request.frames.size();
        const std::size_t streams = spec_.transform.streams;
        Power part{.rows = {}, .peaks = found.peaks.subspan(index * streams, streams)};
        if (request.row_frames == 1)
            part.rows = found.rows.subspan(index * spec_.row_size(), spec_.row_size());
        request.frames = request.frames.subspan(index, 1);
        compare(spec_, request, part, reference_.power(samples(), request));
    }

    std::unique_ptr<SpectraStage> engine_;
    SpectraSpec spec_;
    FftwPower<Real> reference_;
    std::atomic<std::uint64_t>& batches_; // loaded by all engines together
    bool whole_batch_ = true;
    std::size_t unchecked_frames_ = 0;
    std::minstd_rand random_;
};

class CheckedBackend final : public Backend {
public:
    CheckedBackend(std::shared_ptr<Backend> backend, Checks checks) : backend_(std::move(backend)), checks_(checks) {}

    [[nodiscard]] std::string name() const override { return backend_->name(); }
    [[nodiscard]] fft::Device* opencl_device() const override { return backend_->opencl_device(); }
    [[nodiscard]] bool is_opencl() const override { return backend_->is_opencl(); }
    std::unique_ptr<SpectraStage> make_engine(const SpectraSpec& spec) override {
        if (checks_ == Checks::all)
            return std::make_unique<CheckedEngine<double>>(backend_->make_engine(spec), spec, batches_);
        return std::make_unique<CheckedEngine<float>>(backend_->make_engine(spec), spec, batches_);
    }

private:
    std::shared_ptr<Backend> backend_;
    Checks checks_;
    std::atomic<std::uint64_t> batches_ = 0;
};

} // namespace

std::unique_ptr<Backend> with_checks(std::shared_ptr<Backend> backend, Checks checks) {
    return std::make_unique<CheckedBackend>(std::move(backend), checks);
}

void run_known_answer_test(Backend& backend, const SpectraSpec& job_spec) {
    constexpr std::size_t most_samples = std::size_t{1} << 19;
    const fft::Transform& transform = job_spec.transform;
    const std::size_t frames = std::clamp<std::size_t>(most_samples / (transform.size * transform.streams), 1, 5);
    const SpectraSpec spec = TestRequest::spec_for(transform, job_spec.band, frames);
    const std::unique_ptr<SpectraStage> engine = backend.make_engine(spec);
    const TestRequest test(spec, *engine);
    const PowerRequest request = test.request();
    as_known_answer_test([&] {
        compare(spec, request, engine->power(request), FftwPower<float>(spec).power(engine->samples(), request));
    });
}

} // namespace ozma
