#pragma once

#include "pipeline/stages/condition/condition.hpp"
#include "pipeline/stages/condition/spectra_values.hpp"

namespace ozma::dispersed {

/// Makes the chunks of a run of stored spectra, on the backend's device if that is worth it.
class SpectraConditioner {
public:
    /// Keeps references to the input and the backend.
    SpectraConditioner(const RunInput& input, const Backend& backend, Checks checks, std::size_t readers);

    /// If so, the slices must be uploaded, and the chunks' power stays on the device.
    static bool uses_device(const DmPlan& plan, const Backend& backend);
    /// Leaves out the chunks.
    static void claim_memory(const RunInput& input, const Backend& backend, Checks checks, MemoryPlan& memory);

    /// Makes chunk `index` from the bytes of its slice, which may be overwritten. The memory of `chunk` is reused.
    /// Different readers may call it at once.
    void condition(std::uint64_t index, SliceBytes& bytes, std::size_t reader, Chunk& chunk);

private:
    const RunInput& input_;
    const Backend& backend_;
    Checker checker_;
    Checker::Calls chunks_ = 0;
    std::atomic<bool> is_tested_ = false;
    std::once_flag has_layout_;
    SliceLayout layout_;                                 // which the first slice settles
    std::vector<std::unique_ptr<SpectraValues>> values_; // [reader]
};

} // namespace ozma::dispersed
