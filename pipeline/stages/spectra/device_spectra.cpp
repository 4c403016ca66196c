#include "fft/power_plan.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/stages/spectra/stored_spectra.hpp"

namespace ozma {
namespace {

class DeviceSpectraStage final : public SpectraStage {
public:
    DeviceSpectraStage(fft::Device& device, const SpectraSpec& spec, SampleBuffer& buffer)
        : streams_(spec.transform.streams), row_size_(spec.row_size()), buffer_(buffer), queue_(buffer.queue()),
          plan_(device, spec.transform, spec.band), frames_(device, queue_, spec.buffer_frames),
          weights_(device, queue_, row_size_), rows_(device, queue_, spec.max_rows * row_size_),
          peaks_(device, queue_, spec.buffer_frames * streams_) {}

    Power power(const PowerRequest& request) override {
        return with_device_errors([&] {
            plan_.enqueue(queue_, {.samples = buffer_.on_device(),
                                   .frame_list = frames_.upload(request.frames),
                                   .frames = request.frames.size(),
                                   .row_frames = request.row_frames,
                                   .weights = weights_.upload(request.weights),
                                   .threshold = request.threshold,
                                   .rows = rows_.on_device(),
                                   .peaks = peaks_.on_device()});
            const Power power{rows_.download(request.rows() * row_size_),
                              peaks_.download(request.frames.size() * streams_)};
            fft::sleep_until_done(queue_);
            return power;
        });
    }

private:
    std::size_t streams_;
    std::size_t row_size_;
    SampleBuffer& buffer_;
    const fft::Queue& queue_;
    fft::PowerPlan plan_;
    TwinBuffer<std::uint32_t> frames_;
    TwinBuffer<float> weights_;
    TwinBuffer<float> rows_;
    TwinBuffer<float> peaks_;
};

} // namespace

std::unique_ptr<SpectraStage> make_device_spectra(fft::Device& device, const SpectraSpec& spec, SampleBuffer& buffer) {
    return with_device_errors([&] {
        return spec.is_stored ? make_device_stored_spectra(device, spec, buffer)
                              : std::make_unique<DeviceSpectraStage>(device, spec, buffer);
    });
}

} // namespace ozma
