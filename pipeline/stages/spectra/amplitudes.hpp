// The mean root of the powers in each of some equal parts of a spectrum. That follows the noise nearly as precisely as
// a mean power does, and tones move it far less.
#pragma once

#include "pipeline/compute/buffers.hpp"

namespace ozma {

/// Appends one amplitude for each part.
void add_part_amplitudes(std::span<const float> spectrum, std::size_t parts, std::vector<float>& amplitudes);

/// The same for spectra that stay on a device.
class DeviceAmplitudes {
public:
    /// Keeps a reference to the queue.
    DeviceAmplitudes(fft::Device& device, const fft::Queue& queue, std::size_t bins);

    /// Begins a batch of so many spectra.
    void start(std::size_t spectra, std::size_t parts);
    /// Takes its next `count` from `spectra`, [spectrum][bin]: those that `list` names, or the first if that is null.
    void enqueue(const cl::Buffer& spectra, const cl::Buffer& list, std::size_t count);
    /// Waits for the batch. [spectrum][part], valid until the next.
    std::span<const float> finish();

private:
    const fft::Queue& queue_;
    std::size_t bins_;
    std::size_t parts_ = 1;
    std::size_t enqueued_ = 0;
    cl::Kernel kernel_;
    ListBuffer<float> on_device_;
    std::vector<float> amplitudes_;
};

} // namespace ozma
