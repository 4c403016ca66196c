// Conditions voltages: finds their lost samples, steps and bursts, and the weights that make each stream white.
#pragma once

#include "pipeline/stages/condition/condition.hpp"
#include "pipeline/stages/condition/voltage_meter.hpp"

namespace ozma::dispersed {

/// Each thread that conditions has its own.
class VoltageConditioner {
public:
    /// Keeps references to the input and the backend.
    VoltageConditioner(const RunInput& input, const Backend& backend, Checks checks);

    /// The host's memory for one of these, for a chunk's samples unless a device has them, and for the rest of a chunk.
    static std::uint64_t host_bytes(const DmPlan& plan);
    static std::uint64_t packed_bytes(const RunInput& input);
    static std::uint64_t chunk_bytes(const DmPlan& plan);

    /// Makes chunk `index` from the bytes of its slice. The chunk's buffer is reused.
    void condition(std::uint64_t index, const SliceBytes& bytes, Chunk& chunk);

private:
    void take(const SliceBytes& bytes, IndexRange window, PackedVoltages& voltages) const;

    const RunInput& input_;
    const Backend& backend_;
    VoltageMeter meter_;
};

} // namespace ozma::dispersed
