#pragma once

#include "pipeline/compute/fftw.hpp"
#include "pipeline/input/unpacker.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"

#include <vector>

namespace ozma {

/// Computes power spectra with FFTW, in float or double. It is the host's stage, and the reference for a device's.
template <typename Real>
class FftwPower {
public:
    explicit FftwPower(const SpectraSpec& spec, FftwEffort effort = FftwEffort::estimate);

    /// The spectrum of one stream of one frame. Valid until the next call.
    std::span<const std::complex<Real>> spectrum(std::span<const std::byte> samples, std::size_t frame,
                                                 std::size_t stream);

    /// As SpectraStage::power().
    Power power(std::span<const std::byte> samples, const PowerRequest& request);

private:
    SpectraSpec spec_;
    Unpacker unpacker_;
    Fftw<Real> fft_;
    std::vector<float> unpacked_; // one frame, where the transform's input is not float
    std::vector<float> rows_;
    std::vector<float> peaks_;
};

} // namespace ozma
