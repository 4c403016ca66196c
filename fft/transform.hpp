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
/// Neither is scaled, and bins are in natural order. Of real samples only the bins 0 to size / 2 are given, which takes
/// half the work.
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
    bool real_output = false; ///< for an inverse transform, from the bins 0 to size / 2 to real floats

    [[nodiscard]] bool is_chirped() const { return chirp_frames > 0 || listed_chirps; }
    /// A chirp makes any samples complex.
    [[nodiscard]] bool has_real_input() const { return !format.complex && !is_chirped() && size > min_size; }
    [[nodiscard]] bool is_real() const { return has_real_input() || real_output; }
    [[nodiscard]] std::size_t points() const { return size * rows; }
    /// Of the complex transform that the kernels do.
    [[nodiscard]] std::size_t core_points() const { return is_real() ? size / 2 : points(); }
    /// In one stream's spectrum.
    [[nodiscard]] std::size_t bins() const { return is_real() ? size / 2 + 1 : points(); }
    [[nodiscard]] std::size_t frame_samples() const { return (real_output ? bins() : points()) * streams; }
    [[nodiscard]] std::size_t frame_outputs() const { return (real_output ? points() : bins()) * streams; }
    [[nodiscard]] std::size_t input_distance() const { return input.distance > 0 ? input.distance : frame_samples(); }
    [[nodiscard]] std::size_t output_distance() const {
        return output.distance > 0 ? output.distance : frame_outputs();
    }
    [[nodiscard]] SampleFormat output_format() const { return real_output ? rf32 : cf32; }

    /// The size of each buffer, up to the end of the last frame.
    [[nodiscard]] std::size_t input_bytes(std::size_t frames) const {
        return frames == 0 ? 0
                           : format.bytes((frames - 1) * input_distance() + frame_samples()) / (input.apart ? 2 : 1);
    }
    [[nodiscard]] std::size_t output_bytes(std::size_t frames) const {
        return frames == 0
                   ? 0
                   : output_format().bytes((frames - 1) * output_distance() + frame_outputs()) / (output.apart ? 2 : 1);
    }

    [[nodiscard]] bool can_be_in_place() const {
        return (format == cf32 || (format == rf32 && has_real_input())) && streams == 1 && !is_chirped() &&
               input.apart == output.apart &&
               format.bytes(input_distance()) == output_format().bytes(output_distance());
    }
};

struct CoreInput {
    SampleFormat format;
    std::size_t distance = 0;
};

/// The input as the first pass reads it. Real samples that it takes in pairs are complex ones, if they lie side by
/// side.
CoreInput core_input(const Transform& transform, bool is_paired);

/// Complex numbers from one frame to the next, in what the last pass reads from the pass before it. The last pass works
/// in place, so that is the output's own distance where it can be.
std::size_t last_pass_distance(const Transform& transform, bool stores_bins);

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

/// The least multiple of `step` that is not under `value`.
constexpr std::size_t round_up(std::size_t value, std::size_t step) {
    return divide_up(value, step) * step;
}

} // namespace ozma::fft
