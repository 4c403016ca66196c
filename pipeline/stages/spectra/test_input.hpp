// Made-up input for checking and timing devices, the same in every run.
#pragma once

#include "pipeline/stages/spectra/spectra_stage.hpp"

#include <vector>

namespace ozma {

/// All codes are equally likely; floats run from -1 to 1.
void fill_with_random_samples(const fft::SampleFormat& format, std::span<std::byte> bytes);

/// If the transform takes imaginary parts from a separate buffer, that buffer's bytes come second.
std::vector<std::byte> random_frames(const fft::Transform& transform, std::size_t frames);

/// A request with frames out of order, a short last row and uneven weights, so that a wrong index shows.
class TestRequest {
public:
    static constexpr std::size_t row_frames = 3;

    /// A spec with room for the request.
    static SpectraSpec spec_for(const fft::Transform& transform, fft::Band band, std::size_t frames) {
        return {transform, band, frames, fft::divide_up(frames, row_frames)};
    }

    /// Also fills `buffer` with random samples.
    TestRequest(const SpectraSpec& spec, SampleBuffer& buffer);

    [[nodiscard]] PowerRequest request() const { return {frames_, row_frames, weights_}; }

private:
    std::vector<std::uint32_t> frames_;
    std::vector<float> weights_;
};

} // namespace ozma
