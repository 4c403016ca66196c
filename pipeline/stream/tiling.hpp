#pragma once

#include "pipeline/backend/engine.hpp"
#include "pipeline/stream/axes.hpp"

namespace ozma {

/// One plane's part of a tile, as it lies in an engine's buffer.
struct LoadedPlane {
    std::size_t plane = 0;
    std::uint64_t first_spectrum = 0;  ///< the tile's, in the recording
    std::uint32_t first_frame = 0;     ///< where that spectrum's samples lie in the buffer
    std::vector<std::uint32_t> frames; ///< the buffer's frames that lack no sample

    [[nodiscard]] std::uint64_t spectrum_of(std::uint32_t frame) const { return first_spectrum + frame - first_frame; }
};

/// Cuts a recording into tiles, the unit of work: a stretch of time from one plane, or from all where they are
/// stored together. The cut depends only on the recording and the FFT size, so results depend on nothing else.
class Tiling {
public:
    explicit Tiling(const Axes& axes);

    /// Tiles are numbered in time order.
    [[nodiscard]] std::uint64_t tiles() const;
    [[nodiscard]] std::size_t tile_planes() const { return tile_planes_; }
    /// A power of two. The last tiles may have fewer.
    [[nodiscard]] std::size_t tile_spectra() const { return tile_spectra_; }

    /// Reads a tile into an engine whose buffer holds tile_planes() * tile_spectra() frames.
    [[nodiscard]] std::vector<LoadedPlane> load(const Recording& recording, std::uint64_t tile, Engine& engine) const;

private:
    std::uint64_t spectra_;
    std::size_t planes_;
    std::size_t frame_bits_; // of one plane
    std::size_t tile_planes_;
    std::size_t tile_spectra_;
};

} // namespace ozma
