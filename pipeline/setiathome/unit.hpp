// The settings in a work unit's header. A field without a comment is named after its element in the header.
#pragma once

#include "pipeline/setiathome/signal.hpp"

#include <string_view>

namespace ozma::multibeam {

struct Pointing {
    double time_jd = 0;
    double ra_h = 0;
    double dec_deg = 0;
};

struct ChirpRange {
    double limit_hz_per_s = 0;
    std::size_t lengths = 0; ///< a bit mask of the FFT lengths that are searched up to this rate
};

struct Unit {
    /// Throws InputError, naming the element, if the search cannot follow the header.
    explicit Unit(std::string_view header);

    [[nodiscard]] double duration_s() const { return static_cast<double>(samples) / sample_rate_hz; }
    /// The frequency of a bin in a spectrum of `length` bins, at the unit's start.
    [[nodiscard]] double frequency_hz(std::size_t bin, std::size_t length) const;
    /// Fills in the frequencies, date and position that follow from a signal's bin and time.
    void locate(Signal& signal, std::size_t length, double chirp_hz_per_s) const;

    std::size_t samples;
    double sample_rate_hz;
    double start_jd;
    double base_hz;   ///< of bin 0
    double center_hz; ///< of the band
    std::size_t ifft_len;
    double angle_range_deg; ///< how far the beam moved
    double beam_deg;        ///< the beam's width at this frequency
    std::vector<Pointing> pointings;

    std::size_t lengths; ///< a bit mask of the FFT lengths, which are powers of two
    std::vector<ChirpRange> chirp_ranges;
    double chirp_resolution;
    std::size_t bsmooth_chunk_size;
    std::size_t bsmooth_boxcar_length;
    std::size_t max_signals;
    double spike_thresh;
    std::size_t spikes_per_spectrum;
    std::size_t autocorr_fftlen; ///< 0 for no such search
    double autocorr_thresh;
    std::size_t autocorr_per_spectrum;
    double pot_min_slew;
    double pot_max_slew;
    double pot_overlap_factor;
    double pot_t_offset;
    std::size_t gauss_pot_length;
    double gauss_power_thresh;
    double gauss_peak_power_thresh;
    double gauss_chi_sq_thresh;
    double gauss_null_chi_sq_thresh;
    double pulse_thresh;
    double pulse_display_thresh;
    double pulse_beams;
    std::size_t pulse_min;
    std::size_t pulse_max;
    std::size_t pulse_fft_max;
    std::size_t pulse_pot_length;
    double triplet_thresh;
    std::size_t triplet_min;
    std::size_t triplet_max;
};

} // namespace ozma::multibeam
