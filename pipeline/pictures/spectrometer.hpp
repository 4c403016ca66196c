#pragma once

#include "fft/chirp.hpp"
#include "pipeline/compute/fftw.hpp"
#include "pipeline/pictures/excerpt.hpp"
#include "pipeline/pictures/mixer.hpp"

namespace ozma::pictures {

/// Neighbouring bins of a spectrum, summed over polarizations.
struct SpectrumView {
    std::span<const float> powers;
    double first_hz = 0;
    double step_hz = 0;
};

/// Makes single spectra of one subband, at the axes' resolution. Each thread has its own.
class Spectrometer {
public:
    /// Given a narrow `band`, it down-converts first and computes little more than that band, which is far faster.
    Spectrometer(const PictureContext& context, const Axes& axes, std::size_t subband, std::optional<Interval> band);

    static Effort frame_effort(const Axes& axes, std::optional<Interval> band);

    /// Returns whether none of the spectrum's samples was lost.
    bool load(std::uint64_t first_sample);

    // A view is valid until the next call.
    SpectrumView plain();
    /// Dechirps for a signal that has this frequency in the middle of the frame. Stored spectra stay as they are.
    SpectrumView following(double frequency_hz, double drift_hz_per_s);

private:
    SpectrumView transformed(std::optional<fft::Chirp> chirp);

    const Axes& axes_;
    std::size_t subband_;
    Excerpt excerpt_;
    std::size_t size_;        // of the FFT that is done
    std::int64_t origin_ = 0; // the axes' bin that is its bin 0
    IndexRange bins_;         // of the axes, that it gives
    std::optional<Mixer> mixer_;
    std::optional<Fftw<float>> fftw_;
    std::vector<float> window_;
    std::vector<std::complex<float>> samples_; // [polarization][size]
    std::vector<std::complex<float>> unmixed_;
    std::vector<float> powers_;
    std::span<const float> stored_;
};

} // namespace ozma::pictures
