#pragma once

#include "pipeline/input/filterbank/header.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

inline constexpr std::uint64_t max_coarse_bins = std::uint64_t{1} << 24;

/// A recording of power spectra. Each coarse channel is a plane.
class Filterbank : public Recording {
public:
    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const final;

protected:
    /// One product of one plane, over some spectra.
    struct Slab {
        std::uint64_t first_spectrum;
        std::size_t spectra;
        std::size_t product;
        std::uint64_t first_channel;
        std::size_t channels;
    };

    /// Throws InputError unless the header's sizes are within the limits.
    static void check_sizes(const std::filesystem::path& path, const FilterbankHeader& header);
    /// Fills `info`. It calls read_slab(). Throws InputError.
    void describe(const std::filesystem::path& path, const FilterbankHeader& header);
    /// floats: [spectrum][channel]. Threads may call it at once.
    virtual void read_slab(const Slab& slab, std::span<float> floats) const = 0;

private:
    std::size_t summed_products_ = 1;
};

} // namespace ozma
