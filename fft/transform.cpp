#include "fft/transform.hpp"

#include <bit>
#include <stdexcept>
#include <string>

namespace ozma::fft {
namespace {

// With fewer than 2^31 frames, no count of bits overflows.
constexpr std::size_t max_distance = std::size_t{1} << 26;

void require(bool condition, const std::string& otherwise) {
    if (!condition)
        throw std::invalid_argument(otherwise);
}

} // namespace

void check(const Transform& transform) {
    using std::to_string;
    require(std::has_single_bit(transform.size) && transform.size >= min_size && transform.size <= max_size,
            "FFT size " + to_string(transform.size) + " is not a power of two from " + to_string(min_size) + " to " +
                to_string(max_size));
    require(std::has_single_bit(transform.rows),
            "the number of rows, " + to_string(transform.rows) + ", is not a power of two");
    require(transform.rows <= max_size / transform.size, to_string(transform.rows) + " rows of " +
                                                             to_string(transform.size) + " are more than " +
                                                             to_string(max_size) + " points");
    require(std::has_single_bit(transform.format.bits) && transform.format.bits <= 32,
            "samples must have 1, 2, 4, 8, 16 or 32 bits");
    require(transform.streams > 0, "a transform needs at least one stream");
    require(transform.window.empty() || transform.window.size() == transform.points(),
            "the window must be as long as the transform");
    require(!transform.is_chirped() || transform.rows == 1, "a chirp needs a transform of one dimension");
    require(!transform.input.apart || transform.format == cf32, "only complex floats can be split between two buffers");
    for (const std::size_t distance : {transform.input.distance, transform.output.distance})
        require(distance == 0 || (distance >= transform.frame_samples() && distance <= max_distance),
                "the distance between frames, " + to_string(distance) + ", is not from the frame's own " +
                    to_string(transform.frame_samples()) + " to " + to_string(max_distance));
}

} // namespace ozma::fft
