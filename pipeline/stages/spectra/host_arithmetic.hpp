#pragma once

#include "pipeline/stages/spectra/held_spectra.hpp"

namespace ozma {

/// The host's arithmetic on whichever spectra spectrum() gives: those of the host's own form, or a device's for a
/// check.
class HostArithmetic : public HeldSpectra {
public:
    explicit HostArithmetic(const HeldShape& shape) : shape_(shape) {}

    std::span<const float> amplitudes() override;
    void add_up(Factors factors, std::span<float> sums) override;
    void add_contrasts(Factors factors, float most, std::span<float> sums) override;
    void set_limits(std::span<const float> weights, std::span<const float> limits) override;
    std::span<const HighestBin> highest_bins() override;
    std::span<const std::uint32_t> crossed_chunks(Factors factors, float margin) override;
    void fetch(std::span<const Excerpt> excerpts, const TakeExcerpt& take) override;

protected:
    HeldShape shape_;
    std::size_t count_ = 0; ///< of the spectra that are held

private:
    void add_scaled(std::size_t index, Factors factors, std::span<float> sums);
    /// The spectrum itself if there are no factors, and else a copy in `room`.
    std::span<const float> scaled(std::size_t index, Factors factors, std::vector<float>& room);

    std::span<const float> weights_;
    std::span<const float> limits_;
    std::vector<float> amplitudes_;
    std::vector<HighestBin> highest_;
    std::vector<std::uint32_t> crossed_;
};

} // namespace ozma
