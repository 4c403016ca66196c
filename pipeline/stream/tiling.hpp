#pragma once

#include "pipeline/stream/axes.hpp"
#include <functional>

namespace ozma {

/// A row that summed more frames, in floats, would lose precision.
inline constexpr std::size_t max_row_frames = 4096;

/// Some samples of one run.
struct TilePiece {
    std::size_t run = 0;
    std::uint64_t offset = 0; ///< from the run's start
    std::size_t samples = 0;
};

/// The unit of work: a piece of one run, or several short runs of one tuning, from one or more lanes.
struct Tile {
    std::vector<TilePiece> pieces;
    IndexRange lanes;
};

struct TileShape {
    std::size_t lanes = 1;
    std::size_t samples = 0;        ///< whole bytes and whole spectra; the last tile of a run may have fewer
    std::size_t fewest_samples = 0; ///< what a tile holds is cut to a multiple of this
    bool lanes_first = false;       ///< some lanes are read to the end before the next; only without retunes
    bool joins_runs = false;
};

/// The tiles of a search. They depend only on the recording and the FFT size, so its results depend on nothing else.
TileShape search_tile_shape(const Axes& axes);

/// One lane's part of a tile, as it lies in a buffer of frames: [lane][frame], with room for a full tile.
struct LoadedLane {
    struct PieceStart {
        std::uint32_t frame;
        std::uint64_t spectrum;
    };

    std::size_t lane = 0;
    std::vector<PieceStart> starts;
    std::vector<std::uint32_t> frames; ///< the buffer's frames that hold sound data

    [[nodiscard]] std::uint64_t spectrum_of(std::uint32_t frame) const {
        const PieceStart& start = *(std::ranges::upper_bound(starts, frame, {}, &PieceStart::frame) - 1);
        return start.spectrum + frame - start.frame;
    }
};

/// A tile that has been read.
struct TileBytes {
    Tile tile;
    std::span<const std::byte> bytes;    ///< the part of the buffer that was used
    std::vector<Gap> gaps;               ///< counted from the start of each lane's part
    const RecordingInfo* info = nullptr; ///< of the form in which it was read
};

/// Like Recording::read().
using ReadSamples = std::function<std::vector<Gap>(const ReadRequest&)>;

/// Cuts a recording into tiles. Each lane's tiles come in order of time.
class Tiling {
public:
    /// Keeps a reference to `axes`.
    Tiling(const Axes& axes, const TileShape& shape);

    [[nodiscard]] const Axes& axes() const { return axes_; }
    [[nodiscard]] std::uint64_t buffer_bytes() const {
        return shape_.lanes * axes_.recording().group_bytes(shape_.samples);
    }
    [[nodiscard]] const TileShape& shape() const { return shape_; }
    [[nodiscard]] std::uint64_t tiles() const { return first_tiles_.back(); }
    [[nodiscard]] Tile tile_at(std::uint64_t index) const;
    /// `packed` describes what `read_samples` gives, if that reads from Recording::packed().
    [[nodiscard]] TileBytes read(const ReadSamples& read_samples, std::uint64_t index, std::span<std::byte> buffer,
                                 const RecordingInfo* packed = nullptr) const;
    /// Cuts a tile into the spectra of `axes`, which may have another FFT size than the tiling's own.
    [[nodiscard]] std::vector<LoadedLane> frames_of(const TileBytes& loaded, const Axes& axes) const;

private:
    [[nodiscard]] std::uint64_t usable_samples(std::size_t run) const;
    [[nodiscard]] std::size_t tiles_across(std::size_t run) const; // its lanes, in one pass

    const Axes& axes_;
    TileShape shape_;
    std::vector<std::vector<std::size_t>> groups_; // runs that share one tile, or one run alone
    std::size_t passes_;                           // over all the runs
    std::vector<std::uint64_t> first_tiles_{0};    // [pass][group], then the end
};

} // namespace ozma
