// The spectra stage's two forms for stored spectra, which only need summing.
#pragma once

#include "pipeline/stages/spectra/spectra_stage.hpp"

namespace ozma {

/// The host's arithmetic, in the manner of FftwPower.
class StoredPower {
public:
    explicit StoredPower(const SpectraSpec& spec) : bins_(spec.band.bins) {}

    /// `spectra` is [frame][bin] floats. The result is valid until the next call.
    Power power(std::span<const std::byte> spectra, const PowerRequest& request);

private:
    std::size_t bins_;
    std::vector<float> rows_;
    std::vector<float> slab_;
    std::vector<float> peaks_;
};

std::unique_ptr<SpectraStage> make_host_stored_spectra(const SpectraSpec& spec, const SampleBuffer& buffer);
std::unique_ptr<SpectraStage> make_device_stored_spectra(fft::Device& device, const SpectraSpec& spec,
                                                         SampleBuffer& buffer);

} // namespace ozma
