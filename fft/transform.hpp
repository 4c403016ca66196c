#pragma once

#include "fft/sample_format.hpp"

#include <cstddef>
#include <vector>

namespace ozma::fft {

inline constexpr std::size_t min_size = 2;
inline constexpr std::size_t max_size = std::size_t{1} << 24;

/// Where the frames of a batch lie.
struct Storage {
    std::size_t distance = 0; ///< samples or bins from the start of one frame to the next; 0 for no gaps
    bool apart = false;       ///< floats whose imaginary parts are in a second buffer
    /// For powers: the even bins rising, then the odd ones falling. The FFT of that yields their cosine transform.
    bool cosine_order = false;
};

/// What to transform. The input is [frame][row][size][stream], and the output [frame][stream][row][size].
///
/// The forward transform is X[k] = sum of w[n] x[n] exp(-2 pi i n k / size). The inverse has the opposite sign.
/// Neither is scaled, and bins are in natural order.
struct Transform {
    std::size_t size = 0; ///< a power of two from min_size to max_size
    SampleFormat format = cf32;
    std::size_t streams = 1;
    std::vector<float> window{}; ///< w: a factor for each point, or empty for none
    std::size_t rows = 1;        ///< more than one for a two-dimensional transform
    Storage input{};
    Storage output{};
    /// If not 0, the input is this many frames, which are transformed once for each of a list of chirps. A chirp's
    /// time runs on through all of them.
    std::size_t chirp_frames = 0;
    /// Instead of chirp_frames: a list names the frames to transform, each with a chirp of its own.
    bool listed_chirps = false;

    [[nodiscard]] bool is_chirped() const { return chirp_frames > 0 || listed_chirps; }
    [[nodiscard]] std::size_t points() const { return size * rows; }
    [[nodiscard]] std::size_t frame_samples() const { return points() * streams; }
    [[nodiscard]] std::size_t distance(Storage side) const {
        return side.distance > 0 ? side.distance : frame_samples();
    }

    /// The size of each buffer, up to the end of the last frame.
    [[nodiscard]] std::size_t input_bytes(std::size_t frames) const { return bytes(format, input, frames); }
    [[nodiscard]] std::size_t output_bytes(std::size_t frames) const { return bytes(cf32, output, frames); }

    [[nodiscard]] bool can_be_in_place() const {
        return format == cf32 && streams == 1 && !is_chirped() && input.apart == output.apart &&
               distance(input) == distance(output);
    }

private:
    [[nodiscard]] std::size_t bytes(const SampleFormat& of, Storage side, std::size_t frames) const {
        return frames == 0 ? 0 : of.bytes((frames - 1) * distance(side) + frame_samples()) / (side.apart ? 2 : 1);
    }
};

/// Throws std::invalid_argument, with the reason, unless the kernels can do this transform.
void check(const Transform& transform);

/// A stretch of a spectrum: `bins` bins from `first_bin` on, wrapping round.
struct Band {
    std::size_t first_bin = 0;
    std::size_t bins = 0;
};

/// a / b, rounded up.
constexpr std::size_t divide_up(std::size_t a, std::size_t b) {
    return (a + b - 1) / b;
}

} // namespace ozma::fft
