#pragma once

#include "fft/sample_format.hpp"

#include <span>
#include <vector>

namespace ozma {

/// Turns packed samples into floats on the host, as kernels/samples.cl does on a device.
class Unpacker {
public:
    explicit Unpacker(const fft::SampleFormat& format);

    /// Fills `parts` with the samples first, first + step, ... of `packed`: one float each if real, two if complex.
    void unpack(std::span<const std::byte> packed, std::size_t first, std::size_t step, std::span<float> parts) const;

private:
    void unpack_fields(std::span<const std::byte> packed, std::size_t first, std::size_t step,
                       std::span<float> parts) const;

    fft::SampleFormat format_;
    std::vector<float> byte_values_; // [256][fields in a byte], for formats below 8 bits
};

} // namespace ozma
