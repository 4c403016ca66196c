#include "pipeline/stages/spectra/opencl_backend.hpp"

#include "fft/power_plan.hpp"
#include "pipeline/compute/opencl_errors.hpp"
#include "pipeline/compute/twin_buffer.hpp"

#include <utility>

namespace ozma {
namespace {

// Each engine has a queue of its own, so one's upload overlaps another's kernels.
class OpenClEngine final : public SpectraStage {
public:
    OpenClEngine(fft::Device& device, const SpectraSpec& spec)
        : streams_(spec.transform.streams), row_size_(spec.row_size()), queue_(device.make_queue()),
          plan_(device, spec.transform, spec.band),
          samples_(device, queue_, spec.transform.input_bytes(spec.buffer_frames)),
          frames_(device, queue_, spec.buffer_frames), weights_(device, queue_, row_size_),
          rows_(device, queue_, spec.max_rows * row_size_), peaks_(device, queue_, spec.buffer_frames * streams_) {}

    std::span<std::byte> samples() override { return samples_.on_host(); }

    // The upload waits for a request, so that none is ever under way while the caller refills the buffer.
    void load(std::size_t bytes) override { unsent_bytes_ = bytes; }

    Power power(const PowerRequest& request) override {
        return with_device_errors([&] {
            if (unsent_bytes_ > 0)
                samples_.upload(std::exchange(unsent_bytes_, 0));
            plan_.enqueue(queue_, {.samples = samples_.on_device(),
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

    const cl::Buffer* samples_on_device() override {
        if (unsent_bytes_ > 0)
            with_device_errors([&] {
                samples_.upload(std::exchange(unsent_bytes_, 0));
                fft::sleep_until_done(queue_);
            });
        return &samples_.on_device();
    }

private:
    std::size_t streams_;
    std::size_t row_size_;
    std::size_t unsent_bytes_ = 0;
    cl::CommandQueue queue_;
    fft::PowerPlan plan_;
    TwinBuffer<std::byte> samples_;
    TwinBuffer<std::uint32_t> frames_;
    TwinBuffer<float> weights_;
    TwinBuffer<float> rows_;
    TwinBuffer<float> peaks_;
};

class OpenClBackend final : public Backend {
public:
    explicit OpenClBackend(std::shared_ptr<fft::Device> device) : device_(std::move(device)), name_(device_->name()) {}

    [[nodiscard]] std::string name() const override { return name_; }
    [[nodiscard]] fft::Device* opencl_device() const override { return device_.get(); }
    std::unique_ptr<SpectraStage> make_engine(const SpectraSpec& spec) override {
        return with_device_errors([&] { return std::make_unique<OpenClEngine>(*device_, spec); });
    }

private:
    std::shared_ptr<fft::Device> device_;
    std::string name_;
};

} // namespace

std::unique_ptr<Backend> make_opencl_backend(std::shared_ptr<fft::Device> device) {
    return std::make_unique<OpenClBackend>(std::move(device));
}

} // namespace ozma
