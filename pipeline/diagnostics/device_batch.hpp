#pragma once

#include "pipeline/diagnostics/reference.hpp"

namespace ozma {

/// Fills a buffer with NaN, so that any float that a kernel fails to write shows.
void fill_with_nan(const fft::Queue& queue, const cl::Buffer& buffer);

/// Samples on a device, with room for their spectra.
class DeviceBatch {
public:
    /// The samples must outlive this.
    DeviceBatch(const fft::Device& device, const Frames& frames, bool in_place = false);

    void clear_output() const;
    /// Waits for the queue, and returns the output's relative error against FFTW.
    [[nodiscard]] double error(Coverage coverage) const;

    [[nodiscard]] const Frames& frames() const { return frames_; }

    fft::Queue queue;
    std::vector<cl::Buffer> input; ///< one, or two if the imaginary parts are apart
    std::vector<cl::Buffer> output;
    fft::Batch batch;

private:
    void read(std::size_t frame, std::span<std::complex<float>> bins) const;

    Frames frames_;
};

} // namespace ozma
