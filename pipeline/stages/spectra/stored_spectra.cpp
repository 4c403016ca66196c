#include "pipeline/stages/spectra/stored_spectra.hpp"

#include "kernels/sources.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/core/compiler.hpp"

#include <bit>
#include <numeric>

namespace ozma {
namespace {

// A row is summed in slabs of so many spectra. Integers that share an offset would all round the same way in a long
// sum.
constexpr std::size_t slab_frames = 64;

OZMA_VECTORIZED void add_spectrum(std::span<const float> spectrum, float* __restrict sums) {
    for (std::size_t k = 0; k < spectrum.size(); ++k)
        sums[k] += spectrum[k];
}

// Positive floats order as their bits do, and unlike a float maximum an integer one is vectorised.
OZMA_VECTORIZED float weighted_peak(std::span<const float> spectrum, const float* __restrict weights) {
    std::int32_t peak = 0;
    for (std::size_t k = 0; k < spectrum.size(); ++k)
        peak = std::max(peak, std::bit_cast<std::int32_t>(spectrum[k] * weights[k]));
    return std::bit_cast<float>(peak);
}

class HostStoredStage final : public SpectraStage {
public:
    HostStoredStage(const SpectraSpec& spec, const SampleBuffer& buffer) : buffer_(buffer), sums_(spec) {}

    Power power(const PowerRequest& request) override { return sums_.power(buffer_.on_host(), request); }

private:
    const SampleBuffer& buffer_;
    StoredPower sums_;
};

class DeviceStoredStage final : public SpectraStage {
public:
    DeviceStoredStage(fft::Device& device, const SpectraSpec& spec, SampleBuffer& buffer)
        : device_(device), bins_(spec.band.bins), max_rows_(spec.max_rows), buffer_(buffer), queue_(buffer.queue()) {
        fft::Definitions define;
        define.add("SLAB_FRAMES", slab_frames);
        define.add("PEAK_ITEMS", peak_items);
        define.add("PEAK_BINS", peak_bins);
        const cl::Program program = device.build(kernel_program(device, define, {kernels::stored_sums}));
        sum_rows_ = {program, "sum_stored_rows"};
        add_slabs_ = {program, "add_slabs"};
        find_peaks_ = {program, "find_stored_peaks"};
    }

    Power power(const PowerRequest& request) override {
        return with_device_errors([&] {
            frames_.send(queue_, {request.frames.begin(), request.frames.end()});
            const std::span<const float> rows = enqueue_rows(request);
            peaks_.clear();
            if (request.weights.empty())
                fft::sleep_until_done(queue_);
            else
                find_peaks(request);
            return Power{rows, peaks_};
        });
    }

private:
    static constexpr std::size_t peak_items = 64;
    static constexpr std::size_t peak_bins = 4096;

    std::span<const float> enqueue_rows(const PowerRequest& request) {
        const std::size_t columns = fft::divide_up(bins_, request.merged_bins);
        if (!rows_ || rows_->on_host().size() < max_rows_ * columns)
            rows_.emplace(device_, queue_, max_rows_ * columns);
        const std::size_t size = request.rows() * columns;
        const std::size_t row_frames = std::min(request.row_frames, request.frames.size());
        const std::size_t slabs = fft::divide_up(row_frames, slab_frames);
        const cl::Buffer& sums = slabs > 1 ? slab_sums_.with_room(queue_, slabs * size) : rows_->on_device();
        fft::set_arguments(sum_rows_, 0, buffer_.on_device(), frames_.on_device(), as_uint(request.frames.size()),
                           as_uint(bins_), as_uint(row_frames), as_uint(slabs), as_uint(request.merged_bins),
                           as_uint(columns), as_uint(slabs * size), sums);
        launch_along(queue_, sum_rows_, slabs * size);
        if (slabs > 1) {
            fft::set_arguments(add_slabs_, 0, sums, as_uint(slabs), as_uint(columns), as_uint(size),
                               rows_->on_device());
            launch_along(queue_, add_slabs_, size);
        }
        return rows_->download(size);
    }

    void find_peaks(const PowerRequest& request) {
        if (!weights_)
            weights_.emplace(device_, queue_, bins_);
        const std::size_t parts = fft::divide_up(bins_, peak_bins);
        std::vector<float> of_parts(request.frames.size() * parts);
        fft::set_arguments(find_peaks_, 0, buffer_.on_device(), frames_.on_device(), as_uint(bins_), as_uint(parts),
                           weights_->upload(request.weights), part_peaks_.with_room(queue_, of_parts.size()));
        queue_.launch(find_peaks_, of_parts.size() * peak_items, peak_items);
        fft::sleep_until_done(queue_);
        read_back(queue_, part_peaks_.on_device(), 0, std::span(of_parts));
        for (std::size_t first = 0; first < of_parts.size(); first += parts)
            peaks_.push_back(std::max(request.threshold, std::ranges::max(std::span(of_parts).subspan(first, parts))));
    }

    fft::Device& device_;
    std::size_t bins_;
    std::size_t max_rows_;
    SampleBuffer& buffer_;
    const fft::Queue& queue_;
    cl::Kernel sum_rows_;
    cl::Kernel add_slabs_;
    cl::Kernel find_peaks_;
    ListBuffer<std::uint32_t> frames_;
    // Pinning takes long, so these are made only as large as they are needed.
    std::optional<TwinBuffer<float>> rows_;
    std::optional<TwinBuffer<float>> weights_;
    ListBuffer<float> slab_sums_;
    ListBuffer<float> part_peaks_;
    std::vector<float> peaks_;
};

} // namespace

Power StoredPower::power(std::span<const std::byte> spectra, const PowerRequest& request) {
    rows_.assign(request.rows() * bins_, 0);
    peaks_.clear();
    for (std::size_t i = 0; i < request.frames.size(); ++i) {
        const std::span spectrum(reinterpret_cast<const float*>(spectra.data()) + request.frames[i] * bins_, bins_);
        float* const row = &rows_[i / request.row_frames * bins_];
        const std::size_t in_row = i % request.row_frames;
        if (in_row >= slab_frames && in_row % slab_frames == 0)
            slab_.assign(bins_, 0);
        add_spectrum(spectrum, in_row < slab_frames ? row : slab_.data());
        if (in_row >= slab_frames &&
            ((in_row + 1) % slab_frames == 0 || in_row + 1 == request.row_frames || i + 1 == request.frames.size()))
            add_spectrum(slab_, row);
        if (!request.weights.empty())
            peaks_.push_back(std::max(request.threshold, weighted_peak(spectrum, request.weights.data())));
    }
    if (request.merged_bins == 1)
        return {rows_, peaks_};
    std::size_t merged = 0;
    for (std::size_t row = 0; row < rows_.size(); row += bins_)
        for (std::size_t first = 0; first < bins_; first += request.merged_bins) {
            const auto some = std::span(rows_).subspan(row + first, std::min(request.merged_bins, bins_ - first));
            rows_[merged++] = std::reduce(some.begin(), some.end());
        }
    return {std::span(rows_).first(merged), peaks_};
}

std::unique_ptr<SpectraStage> make_host_stored_spectra(const SpectraSpec& spec, const SampleBuffer& buffer) {
    return std::make_unique<HostStoredStage>(spec, buffer);
}

std::unique_ptr<SpectraStage> make_device_stored_spectra(fft::Device& device, const SpectraSpec& spec,
                                                         SampleBuffer& buffer) {
    return std::make_unique<DeviceStoredStage>(device, spec, buffer);
}

} // namespace ozma
