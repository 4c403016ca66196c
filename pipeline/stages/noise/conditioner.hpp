// The stage that readies tiles of stored spectra for the searches: it unpacks them, adds the noise's offset, fills in
// the blanks and evens the scatter.
#pragma once

#include "pipeline/stream/consumer.hpp"

namespace ozma {

struct ConditionerSpec {
    const Tiling& tiling;
    StoredNoise noise;
    bool evens_scatter = false; ///< if the spectra are wide enough to show theirs
    fft::SampleFormat format{}; ///< of the values as they are read; floats, for the host's form
    bool keeps_input = false; ///< for a device's form: what is read must not change, and a tile may lie anywhere in it

    [[nodiscard]] std::size_t bins() const { return tiling.axes().bins(); }
    [[nodiscard]] bool works_in_place() const { return format.bits == 32 && !keeps_input; }
};

/// Each thread has one, with the buffer that it reads into.
class Conditioner {
public:
    Conditioner() = default;
    Conditioner(const Conditioner&) = delete;
    Conditioner& operator=(const Conditioner&) = delete;
    virtual ~Conditioner() = default;

    /// Where the floats go. That is the buffer that is read into, if it works in place.
    virtual SampleBuffer& floats() = 0;
    /// The block's buffer is floats(). Sets its blanks and weights.
    virtual void condition(Block& block) = 0;
};

/// Makes the conditioners of all threads, in the form that suits the backend.
///
/// Sampled checks have the host repeat a part of the band in the first tile, in the first that has blanks, and in every
/// 64th of either kind after that; and one stretch of every eighth tile that is evened. They throw MismatchError.
class Conditioners {
public:
    Conditioners(Backend backend, const ConditionerSpec& spec, Checks checks);

    /// Adds what they take of the host's memory, besides the buffers that are read into.
    void claim_memory(MemoryPlan& plan) const;
    /// It must not outlive this object or the buffer. Threads may call this at once.
    std::unique_ptr<Conditioner> make(SampleBuffer& as_read);

private:
    class OnHost;
    class OnDevice;

    Backend backend_;
    ConditionerSpec spec_;
    Checker checker_;
    Checker::Calls clean_lanes_ = 0;
    Checker::Calls lanes_with_blanks_ = 0;
    Checker::Calls uneven_lanes_ = 0;
};

} // namespace ozma
