#include "pipeline/diagnostics/reference.hpp"

#include "pipeline/compute/fftw.hpp"
#include "pipeline/input/unpacker.hpp"

#include <algorithm>

namespace ozma {
namespace {

class RelativeError {
public:
    void add(std::complex<double> found, std::complex<double> expected) {
        error_ += std::norm(found - expected);
        norm_ += std::norm(expected);
    }
    [[nodiscard]] double value() const { return std::sqrt(error_ / norm_); }

private:
    double error_ = 0;
    double norm_ = 0;
};

// One stream of one frame, as real and imaginary parts in turn.
std::vector<float> unpack(const Frames& frames, std::size_t frame, std::size_t stream) {
    const fft::Transform& transform = frames.transform;
    const std::size_t first = frame * transform.input_distance() + stream;
    fft::SampleFormat format = transform.format;
    format.complex = format.complex && !transform.input.apart;
    const Unpacker unpacker(format);
    std::vector<float> values(2 * transform.points());
    if (format.complex) {
        unpacker.unpack(frames.samples, first, transform.streams, values);
        return values;
    }
    std::vector<float> parts(transform.points());
    for (std::size_t part = 0; part < transform.format.parts(); ++part) {
        unpacker.unpack(frames.samples.subspan(part * transform.input_bytes(frames.count)), first, transform.streams,
                        parts);
        for (std::size_t n = 0; n < parts.size(); ++n)
            values[2 * n + part] = parts[n];
    }
    return values;
}

} // namespace

double relative_error(std::span<const float> found, std::span<const float> expected) {
    RelativeError error;
    for (std::size_t i = 0; i < expected.size(); ++i)
        error.add(found[i], expected[i]);
    return error.value();
}

double worse(double a, double b) {
    return std::isnan(a) || a > b ? a : b;
}

double spectra_error(const Frames& frames, const ReadSpectra& read, Coverage coverage, fft::Direction direction) {
    constexpr std::size_t spread_samples = std::size_t{1} << 20;
    const fft::Transform& transform = frames.transform;
    const std::size_t some = std::clamp<std::size_t>(spread_samples / transform.frame_samples(), 3, 32);
    const std::size_t checked = coverage == Coverage::all ? frames.count : std::min(frames.count, some);
    const bool inverse = direction == fft::Direction::inverse; // the conjugate of the conjugate's forward transform

    Fftw<double> fftw(transform.size, true, FftwEffort::estimate, transform.rows);
    const std::span<double> input = fftw.input();
    std::vector<std::complex<float>> found(transform.frame_outputs());
    RelativeError error;
    for (std::size_t index = 0; index < checked; ++index) {
        const std::size_t frame = index * (frames.count - 1) / std::max<std::size_t>(checked - 1, 1);
        read(frame, found);
        for (std::size_t stream = 0; stream < transform.streams; ++stream) {
            const std::vector<float> values = unpack(frames, frame, stream);
            for (std::size_t i = 0; i < values.size(); ++i)
                input[i] = values[i] * (transform.window.empty() ? 1.0 : transform.window[i / 2]) *
                           (inverse && i % 2 == 1 ? -1 : 1);
            const std::span<const std::complex<double>> expected = fftw.run();
            for (std::size_t k = 0; k < transform.bins(); ++k)
                error.add(found[stream * transform.bins() + k], inverse ? std::conj(expected[k]) : expected[k]);
        }
    }
    return error.value();
}

} // namespace ozma
