#include "fft/power_plan.hpp"
#include "pipeline/stages/spectra/amplitudes.hpp"
#include "pipeline/stages/spectra/stored_spectra.hpp"

namespace ozma {
namespace {

class DeviceSpectraStage final : public SpectraStage {
public:
    DeviceSpectraStage(fft::Device& device, const SpectraSpec& spec, SampleBuffer& buffer)
        : device_(device), bins_(spec.band.bins), streams_(spec.transform.streams), max_rows_(spec.max_rows),
          buffer_(buffer), queue_(buffer.queue()), plan_(device, spec.transform, spec.band),
          frames_(device, queue_, spec.buffer_frames), rows_(device, queue_, spec.max_rows * spec.row_size()) {}

    Power power(const PowerRequest& request) override {
        return with_device_errors([&] {
            const fft::PowerBatch batch{.samples = buffer_.on_device(),
                                        .frame_list = frames_.upload(request.frames),
                                        .frames = request.frames.size(),
                                        .row_frames = request.row_frames,
                                        .threshold = request.threshold,
                                        .rows = rows_.on_device()};
            return request.parts > 0 ? Power{amplitudes_of(batch, request.parts), {}} : rows_of(batch, request);
        });
    }

private:
    Power rows_of(fft::PowerBatch batch, const PowerRequest& request) {
        if (!request.weights.empty()) {
            if (!weights_) {
                weights_.emplace(device_, queue_, streams_ * bins_);
                peaks_.emplace(device_, queue_, frames_.on_host().size() * streams_);
            }
            batch.weights = weights_->upload(request.weights);
            batch.peaks = peaks_->on_device();
        }
        plan_.enqueue(queue_, batch);
        Power power{rows_.download(request.rows() * streams_ * bins_), {}};
        if (!request.weights.empty())
            power.peaks = peaks_->download(batch.frames * streams_);
        fft::sleep_until_done(queue_);
        return power;
    }

    // The spectra pass through the rows' buffer, as many at a time as it holds.
    std::span<const float> amplitudes_of(fft::PowerBatch batch, std::size_t parts) {
        if (!amplitudes_)
            amplitudes_.emplace(device_, queue_, bins_);
        const std::size_t all = batch.frames;
        amplitudes_->start(all * streams_, parts);
        for (; batch.first_listed < all; batch.first_listed += batch.frames) {
            batch.frames = std::min(max_rows_, all - batch.first_listed);
            plan_.enqueue(queue_, batch);
            amplitudes_->enqueue(batch.rows, {}, batch.frames * streams_);
        }
        return amplitudes_->finish();
    }

    fft::Device& device_;
    std::size_t bins_;
    std::size_t streams_;
    std::size_t max_rows_;
    SampleBuffer& buffer_;
    const fft::Queue& queue_;
    fft::PowerPlan plan_;
    TwinBuffer<std::uint32_t> frames_;
    TwinBuffer<float> rows_;
    // Pinning and compiling take long, so these are made when they are first needed.
    std::optional<TwinBuffer<float>> weights_;
    std::optional<TwinBuffer<float>> peaks_;
    std::optional<DeviceAmplitudes> amplitudes_;
};

} // namespace

std::unique_ptr<SpectraStage> make_device_spectra(fft::Device& device, const SpectraSpec& spec, SampleBuffer& buffer) {
    return with_device_errors([&] {
        return spec.is_stored ? make_device_stored_spectra(device, spec, buffer)
                              : std::make_unique<DeviceSpectraStage>(device, spec, buffer);
    });
}

} // namespace ozma
