#include "fft/power_plan.hpp"
#include "pipeline/compute/buffers.hpp"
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

std::unique_ptr<SpectraStage> make_device_spectra(fft::Device& device, const SpectraSpec& spec, SampleBuffer& buffer) {
    return with_device_errors([&] {
        return spec.is_stored ? make_device_stored_spectra(device, spec, buffer)
                              : std::make_unique<DeviceSpectraStage>(device, spec, buffer);
    });
}

} // namespace ozma
