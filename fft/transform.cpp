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
    require(transform.rows == 1 || (transform.format.complex && !transform.real_output),
            "a real transform has one dimension");
    if (transform.real_output) {
        require(transform.size > min_size, "a transform to real numbers needs at least 4 points");
        require(transform.format == cf32 && transform.streams == 1 && transform.window.empty() &&
                    !transform.is_chirped(),
                "a transform to real numbers starts from complex floats");
        require(transform.output_distance() % 2 == 0 && !transform.output.apart,
                "real output needs one buffer, and an even distance between frames");
    }
    for (const auto& [distance, least] : {std::pair(transform.input.distance, transform.frame_samples()),
                                          std::pair(transform.output.distance, transform.frame_outputs())})
        require(distance == 0 || (distance >= least && distance <= max_distance),
                "the distance between frames, " + to_string(distance) + ", is not from the frame's own " +
                    to_string(least) + " to " + to_string(max_distance));
}

CoreInput core_input(const Transform& transform, bool is_paired) {
    CoreInput input{transform.format, transform.input_distance()};
    if (is_paired && transform.streams == 1 && input.distance % 2 == 0) {
        input.format.complex = true;
        input.distance /= 2;
    }
    return input;
}

std::size_t last_pass_distance(const Transform& transform, bool stores_bins) {
    constexpr std::size_t most_padding = 32; // which a scratch buffer has too
    const std::size_t dense = transform.core_points() * transform.streams;
    const bool is_padded = stores_bins && transform.has_real_input() && transform.streams == 1 &&
                           transform.output_distance() <= dense + most_padding;
    return is_padded ? transform.output_distance() : dense;
}

} // namespace ozma::fft
