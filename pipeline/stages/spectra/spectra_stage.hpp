// The boundary between the searches and the arithmetic. Everything above it is written once for all devices.
#pragma once

#include "fft/transform.hpp"

#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace cl {
class Buffer;
}

namespace ozma {

namespace fft {
class Device;
}

/// A row that summed more frames, in floats, would lose precision.
inline constexpr std::size_t max_row_frames = 4096;

/// What an engine is made for.
struct SpectraSpec {
    fft::Transform transform;
    fft::Band band;
    std::size_t buffer_frames = 0; ///< frames that the sample buffer holds, and that one request may list
    std::size_t max_rows = 1;      ///< rows that one request may ask for
    std::uint64_t job_samples = 0; ///< in the whole job, which says how much planning pays

    /// Floats in one row: [stream][bin].
    [[nodiscard]] std::size_t row_size() const { return transform.streams * band.bins; }
    /// How many rows fit in a buffer of the usual size; 0 if not even one does.
    [[nodiscard]] std::size_t fitting_rows() const { return (std::size_t{4} << 20) / sizeof(float) / row_size(); }
};

/// Asks for power spectra |X|^2 of some frames in the sample buffer.
struct PowerRequest {
    std::span<const std::uint32_t> frames;
    std::size_t row_frames = 1;     ///< how many of them are summed into each row
    std::span<const float> weights; ///< [stream][bin]
    float threshold = 0;

    [[nodiscard]] std::size_t rows() const { return fft::divide_up(frames.size(), row_frames); }
};

/// Valid until the engine's next call.
struct Power {
    std::span<const float> rows;  ///< [row][stream][bin]
    std::span<const float> peaks; ///< [frame][stream]: the largest weighted power, or the threshold if that is larger
};

/// Does arithmetic on a batch of packed samples. Each thread has its own; engines work at the same time.
class SpectraStage {
public:
    SpectraStage() = default;
    SpectraStage(const SpectraStage&) = delete;
    SpectraStage& operator=(const SpectraStage&) = delete;
    virtual ~SpectraStage() = default;

    /// The sample buffer, [frame][time][stream]. Fill it, then call load().
    virtual std::span<std::byte> samples() = 0;
    /// Takes in the buffer's first `bytes`, for any number of requests.
    virtual void load(std::size_t bytes) = 0;
    virtual Power power(const PowerRequest& request) = 0;
    /// For a search with kernels of its own: the loaded samples, ready for any queue. Null on the CPU.
    virtual const cl::Buffer* samples_on_device() { return nullptr; }
};

/// A device, and what its engines share.
class Backend {
public:
    Backend() = default;
    Backend(const Backend&) = delete;
    Backend& operator=(const Backend&) = delete;
    virtual ~Backend() = default;

    [[nodiscard]] virtual std::string name() const = 0;
    /// For a search with kernels of its own; null on the CPU.
    [[nodiscard]] virtual fft::Device* opencl_device() const { return nullptr; }
    /// Whether the arithmetic is OpenCL's, which is checked and leaves the calling thread idle.
    [[nodiscard]] virtual bool is_opencl() const { return opencl_device() != nullptr; }
    /// Threads may call it at once.
    virtual std::unique_ptr<SpectraStage> make_engine(const SpectraSpec& spec) = 0;
};

} // namespace ozma
