#include "pipeline/stages/spectra/device_spectra.hpp"

#include "fft/power_plan.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/shared_memory.hpp"
#include "pipeline/stages/spectra/stored_spectra.hpp"

namespace ozma {
namespace {

class DeviceSpectraStage final : public SpectraStage {
public:
    DeviceSpectraStage(fft::Device& device, const SpectraSpec& spec, SampleBuffer& buffer)
        : device_(device), bins_(spec.band.bins), streams_(spec.transform.streams), max_rows_(spec.max_rows),
          buffer_(buffer), queue_(buffer.queue()), plan_(device, spec.transform, spec.band),
          frames_(device, queue_, spec.buffer_frames) {}

    Power power(const PowerRequest& request) override {
        return with_device_errors([&] { return rows_of(request); });
    }

private:
    Power rows_of(const PowerRequest& request) {
        if (request.into == nullptr && !rows_)
            rows_.emplace(device_, queue_, max_rows_ * streams_ * bins_);
        fft::PowerBatch batch{.samples = buffer_.on_device(),
                              .frame_list = frames_.upload(request.frames),
                              .frames = request.frames.size(),
                              .row_frames = request.row_frames,
                              .threshold = request.threshold,
                              .rows = request.into != nullptr ? *request.into : rows_->on_device()};
        if (!request.weights.empty()) {
            if (!weights_) {
                weights_.emplace(device_, queue_, streams_ * bins_);
                peaks_.emplace(device_, queue_, frames_.on_host().size() * streams_);
            }
            batch.weights = weights_->upload(request.weights);
            batch.peaks = peaks_->on_device();
        }
        plan_.enqueue(queue_, batch);
        Power power;
        if (request.into == nullptr)
            power.rows = rows_->download(request.rows() * streams_ * bins_);
        if (!request.weights.empty())
            power.peaks = peaks_->download(batch.frames * streams_);
        fft::sleep_until_done(queue_);
        return power;
    }

    fft::Device& device_;
    std::size_t bins_;
    std::size_t streams_;
    std::size_t max_rows_;
    SampleBuffer& buffer_;
    const fft::Queue& queue_;
    fft::PowerPlan plan_;
    TwinBuffer<std::uint32_t> frames_;
    // Pinning takes long, so these are made when they are first needed.
    std::optional<TwinBuffer<float>> rows_;
    std::optional<TwinBuffer<float>> weights_;
    std::optional<TwinBuffer<float>> peaks_;
};

} // namespace

std::uint64_t shared_stage_bytes(const SpectraSpec& spec, const Backend& backend) {
    constexpr std::size_t scratch_points = std::size_t{2} << 20; // as fft::Passes has for the power sink
    // The rows, the weights twice, and a number and a peak for each frame.
    std::size_t floats = (spec.max_rows + 2) * spec.row_size() + spec.buffer_frames * (spec.transform.streams + 1);
    if (backend.device && !spec.is_stored) { // the plan's partial sums, and what lies between its passes
        const std::size_t points = spec.transform.size * spec.transform.streams;
        floats +=
            std::max(points, backend.device->compute_units() * fft::points_per_compute_unit) +
            scratch_buffers(*backend.device, spec.transform, fft::Sink::power) * 2 * std::max(points, scratch_points);
    }
    return if_shared(backend, floats * sizeof(float));
}

std::unique_ptr<SpectraStage> make_device_spectra(fft::Device& device, const SpectraSpec& spec, SampleBuffer& buffer) {
    return with_device_errors([&] {
        return spec.is_stored ? make_device_stored_spectra(device, spec, buffer)
                              : std::make_unique<DeviceSpectraStage>(device, spec, buffer);
    });
}

} // namespace ozma
