#pragma once

#include "pipeline/stages/condition/condition.hpp"
#include "pipeline/stages/condition/spectra_values.hpp"

namespace ozma::dispersed {

/// Makes the chunks of a run of stored spectra. Each thread has its own.
class SpectraConditioner {
public:
    /// The slices will have this format. Keeps a reference to the input.
    SpectraConditioner(const RunInput& input, const fft::SampleFormat& format);

    /// What one takes of the host's memory.
    static std::uint64_t host_bytes(const RunInput& input);

    /// Makes chunk `index` from the bytes of its slice, which may be overwritten. The memory of `chunk` is reused.
    void condition(std::uint64_t index, SliceBytes& bytes, Chunk& chunk);

private:
    const RunInput& input_;
    SliceLayout layout_;
    std::unique_ptr<SpectraValues> values_;
};

} // namespace ozma::dispersed
