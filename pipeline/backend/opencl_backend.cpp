#include "pipeline/backend/opencl_backend.hpp"

#include "fft/power_plan.hpp"
#include "pipeline/backend/opencl_errors.hpp"

#include <algorithm>
#include <utility>

namespace ozma {
namespace {

// An array on the device, and its twin in pinned host memory, which the device reaches at the bus's full speed
// while the host does something else.
template <typename T>
class TwinBuffer {
public:
    TwinBuffer(const fft::Device& device, const cl::CommandQueue& queue, std::size_t size)
        : queue_(queue), on_device_(device.make_buffer(size * sizeof(T))),
          pinned_(device.context(), CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, size * sizeof(T)),
          on_host_(static_cast<T*>(
                       queue.enqueueMapBuffer(pinned_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size * sizeof(T))),
                   size) {}
    TwinBuffer(const TwinBuffer&) = delete;
    TwinBuffer& operator=(const TwinBuffer&) = delete;
    ~TwinBuffer() { // through the C calls, which do not throw on a device that has failed
        clEnqueueUnmapMemObject(queue_(), pinned_(), on_host_.data(), 0, nullptr, nullptr);
        clFinish(queue_());
    }

    [[nodiscard]] std::span<T> on_host() const { return on_host_; }
    [[nodiscard]] const cl::Buffer& on_device() const { return on_device_; }

    void upload(std::size_t count) {
        queue_.enqueueWriteBuffer(on_device_, CL_FALSE, 0, count * sizeof(T), on_host_.data());
    }
    const cl::Buffer& upload(std::span<const T> values) {
        std::ranges::copy(values, on_host_.begin());
        upload(values.size());
        return on_device_;
    }
    /// The values are there once the queue is done.
    std::span<const T> download(std::size_t count) {
        queue_.enqueueReadBuffer(on_device_, CL_FALSE, 0, count * sizeof(T), on_host_.data());
        return on_host_.first(count);
    }

private:
    cl::CommandQueue queue_;
    cl::Buffer on_device_;
    cl::Buffer pinned_;
    std::span<T> on_host_;
};

// Each engine has a queue of its own, so one's upload overlaps another's kernels.
class OpenClEngine final : public Engine {
public:
    OpenClEngine(fft::Device& device, const EngineSpec& spec)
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
    [[nodiscard]] bool is_opencl() const override { return true; }
    std::unique_ptr<Engine> make_engine(const EngineSpec& spec) override {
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
