#include "pipeline/compute/buffers.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/spectra/fftw_power.hpp"
#include "pipeline/stages/spectra/stored_spectra.hpp"
#include "pipeline/stages/spectra/test_input.hpp"

#include <future>
#include <numeric>
#include <utility>

namespace ozma {
namespace {

constexpr std::uint64_t buffers_per_full_check = 256;
// A request for very long transforms holds only a few, and checking one of each would be most of the work.
constexpr std::size_t points_per_unchecked_frame = 32768;
constexpr std::size_t rows_per_checked_row = 32;

// The sums' rounding errs by a fraction of a bin's own amplitude, and the FFT's by a fraction of the whole spectrum's.
// Both tolerances are over five times the errors of correct devices, and far below the noise.
bool agree(float found, float expected, double total_power) {
    if (!std::isfinite(expected))
        return true; // the samples overflow a float, which is not the device's fault
    const double amplitude = std::sqrt(to_double(expected));
    return std::abs(std::sqrt(to_double(found)) - amplitude) <=
           2e-4 * amplitude + 1e-6 * std::sqrt(total_power) + 1e-18;
}

// Throws unless `found` is `expected` but for rounding. `found.rows` may be left empty.
void compare(const SpectraSpec& spec, const PowerRequest& request, const Power& found, const Power& expected) {
    const std::size_t bins = fft::divide_up(spec.band.bins, request.merged_bins);
    const std::size_t streams = spec.transform.streams;
    std::vector<double> totals; // [row][stream]
    for (std::size_t first = 0; first < expected.rows.size(); first += bins) {
        const std::span<const float> row = expected.rows.subspan(first, bins);
        totals.push_back(std::reduce(row.begin(), row.end(), 0.0));
    }
    for (std::size_t i = 0; i < found.rows.size(); ++i)
        if (!agree(found.rows[i], expected.rows[i], totals[i / bins]))
            throw_mismatch("a bin's power", found.rows[i], expected.rows[i]);

    const double largest_weight = found.peaks.empty() ? 0 : std::ranges::max(request.weights);
    for (std::size_t i = 0; i < found.peaks.size(); ++i) {
        const double total = totals[i / streams / request.row_frames * streams + i % streams];
        if (std::isfinite(total) && !agree(found.peaks[i], expected.peaks[i], total * largest_weight))
            throw_mismatch("a spectrum's peak", found.peaks[i], expected.peaks[i]);
    }
}

// The reference is an FftwPower or a StoredPower.
template <typename Reference>
class CheckedSpectraStage final : public SpectraStage {
public:
    CheckedSpectraStage(std::unique_ptr<SpectraStage> stage, const SpectraSpec& spec, const SampleBuffer& buffer,
                        Checker& checker, Checker::Calls& buffers)
        : stage_(std::move(stage)), spec_(spec), buffer_(buffer), checker_(checker), buffers_(buffers) {}

    Power power(const PowerRequest& request) override {
        if (std::exchange(seen_fills_, buffer_.fills()) != buffer_.fills())
            checks_whole_buffer_ = checker_.is_due(buffers_, buffers_per_full_check);
        const Power found = stage_->power(request);
        const bool has_frames = !request.weights.empty() ||
                                (request.row_frames == 1 && request.merged_bins == 1 && !request.may_check_later);
        if (checks_whole_buffer_ && request.may_check_later && !checker_.checks_all()) {
            checks_whole_buffer_ = false;
            check_first_row_later(request, found);
        } else if (checks_whole_buffer_) {
            for (std::size_t row = 0; row < request.rows(); row += spec_.max_rows)
                check_rows(request, found, {row, std::min(row + spec_.max_rows, request.rows())});
        } else if (has_frames) {
            if ((unchecked_frames_ += request.frames.size()) >= spec_.transform.size / points_per_unchecked_frame)
                check_some(request, found, 1);
        } else if (!spec_.is_stored && request.rows() >= rows_per_checked_row) {
            check_some(request, found, request.row_frames);
        }
        return found;
    }

    void finish_checks() override {
        if (later_.valid())
            later_.get();
    }

private:
    // A long sum takes FFTW as long as the device needs for a hundred buffers, which would all wait for this one.
    void check_first_row_later(PowerRequest request, const Power& found) {
        finish_checks();
        const auto row = request.frames.first(std::min(request.row_frames, request.frames.size()));
        const auto [low, high] = std::ranges::minmax(row);
        const std::uint32_t first = low / 8 * 8; // which starts on a byte
        std::vector<std::uint32_t> frames(row.size());
        std::ranges::transform(row, frames.begin(), [=](std::uint32_t frame) { return frame - first; });
        const auto samples = buffer_.on_host().first(spec_.bytes_of(high + 1)).subspan(spec_.bytes_of(first));
        std::vector<float> sums = rows_of(request, found, {0, 1});
        later_ = std::async(std::launch::async, [&spec = spec_, request, frames = std::move(frames),
                                                 samples = std::vector(samples.begin(), samples.end()),
                                                 sums = std::move(sums)]() mutable {
            const auto own_samples = std::move(samples); // so that they are freed before the result is asked for
            const auto own_sums = std::move(sums);
            request.frames = frames;
            compare(spec, request, {own_sums, {}}, Reference(spec).power(own_samples, request));
        });
    }

    [[nodiscard]] std::vector<float> rows_of(const PowerRequest& request, const Power& found, IndexRange rows) const {
        const std::size_t row_size = request.into != nullptr ? spec_.row_size() : found.rows.size() / request.rows();
        std::vector<float> values(rows.size() * row_size);
        if (request.into != nullptr)
            with_device_errors(
                [&] { read_back(buffer_.queue(), *request.into, rows.first * row_size, std::span(values)); });
        else
            std::ranges::copy(found.rows.subspan(rows.first * row_size, values.size()), values.begin());
        return values;
    }

    // Repeats some of the listed frames. `rows` is empty unless they make whole ones.
    void check_frames(PowerRequest request, const Power& found, IndexRange listed, std::span<const float> rows) {
        const Timed timed("checks");
        const std::size_t streams = found.peaks.empty() ? 0 : spec_.transform.streams;
        request.frames = request.frames.subspan(listed.first, listed.size());
        const auto [low, high] = std::ranges::minmax(request.frames);
        const auto samples = buffer_.on_host_with(spec_.bytes_of(low), spec_.bytes_of(high + 1) - spec_.bytes_of(low));
        if (!reference_)
            reference_.emplace(spec_);
        compare(spec_, request, {rows, found.peaks.subspan(listed.first * streams, listed.size() * streams)},
                reference_->power(samples, request));
    }

    void check_rows(const PowerRequest& request, const Power& found, IndexRange rows) {
        check_frames(request, found,
                     {rows.first * request.row_frames, std::min(rows.end * request.row_frames, request.frames.size())},
                     rows_of(request, found, rows));
    }

    // Repeats so many frames: one, or those of a row.
    void check_some(const PowerRequest& request, const Power& found, std::size_t frames) {
        unchecked_frames_ = 0;
        const std::size_t index = checker_.pick(request.frames.size() / frames);
        if (frames == request.row_frames)
            check_rows(request, found, {index, index + 1});
        else
            check_frames(request, found, {index, index + 1}, {});
    }

    std::unique_ptr<SpectraStage> stage_;
    const SpectraSpec& spec_;
    const SampleBuffer& buffer_;
    std::optional<Reference> reference_;
    Checker& checker_;
    Checker::Calls& buffers_;
    std::uint64_t seen_fills_ = 0;
    bool checks_whole_buffer_ = true;
    std::size_t unchecked_frames_ = 0;
    std::future<void> later_;
};

} // namespace

SpectraStages::SpectraStages(const Backend& backend, SpectraSpec spec, Checks checks)
    : make_(make_host_spectra), spec_(std::move(spec)), checker_(checks) {
    if (!backend.device) {
        is_checked_ = !spec_.is_stored && checker_.checks_all();
        return;
    }
    make_ = [device = backend.device](const SpectraSpec& own, SampleBuffer& buffer) {
        return make_device_spectra(*device, own, buffer);
    };
    if (!spec_.is_stored) // the check of the first buffer leaves nothing of their sums untried
        run_known_answer_test(backend);
}

SpectraStages::SpectraStages(const Backend& backend, Maker make, SpectraSpec spec, Checks checks)
    : make_(std::move(make)), spec_(std::move(spec)), checker_(checks) {
    run_known_answer_test(backend);
}

std::unique_ptr<SpectraStage> SpectraStages::make(SampleBuffer& buffer) {
    std::unique_ptr<SpectraStage> stage = make_(spec_, buffer);
    if (!is_checked_)
        return stage;
    if (spec_.is_stored)
        return std::make_unique<CheckedSpectraStage<StoredPower>>(std::move(stage), spec_, buffer, checker_, buffers_);
    if (checker_.checks_all())
        return std::make_unique<CheckedSpectraStage<FftwPower<double>>>(std::move(stage), spec_, buffer, checker_,
                                                                        buffers_);
    return std::make_unique<CheckedSpectraStage<FftwPower<float>>>(std::move(stage), spec_, buffer, checker_, buffers_);
}

// Runs the job's kernels on a few made-up frames.
void SpectraStages::run_known_answer_test(const Backend& backend) const {
    constexpr std::size_t most_samples = std::size_t{1} << 19;
    const fft::Transform& transform = spec_.transform;
    const std::size_t frames = std::clamp<std::size_t>(most_samples / (transform.size * transform.streams), 1, 5);
    const SpectraSpec spec = TestRequest::spec_for(transform, spec_.band, frames);
    SampleBuffer buffer(backend, spec.buffer_bytes());
    const TestRequest test(spec, buffer);
    const PowerRequest request = test.request();
    as_known_answer_test([&] {
        compare(spec, request, make_(spec, buffer)->power(request),
                FftwPower<float>(spec).power(buffer.on_host(), request));
    });
}

} // namespace ozma
