#pragma once

#include "pipeline/core/number.hpp"
#include "pipeline/stages/noise/stored_noise.hpp"
#include "pipeline/stages/track_sum/column_layout.hpp"
#include "pipeline/stages/track_sum/track.hpp"
#include "pipeline/stream/search_settings.hpp"

namespace ozma::drift {

inline constexpr double default_max_drift_hz_per_s = 4;
inline constexpr double default_resolution_hz = 3;

struct DriftSettings {
    std::optional<double> max_hz_per_s{};
    std::optional<double> resolution_hz{};
    // Signals below these are found and taken out of the way, but not reported.
    std::optional<double> min_hz_per_s{};
    std::optional<double> min_snr{};

    bool operator==(const DriftSettings&) const = default;
};

/// A layer reports only the best track of each group of this many neighbouring starts.
inline constexpr std::size_t group_starts = 8;
/// How far to each side of a track its surroundings are examined, in units of Grid::cell().
inline constexpr double surroundings = 96;

/// The steepest slope for which a boxcar of `box` columns is used. There, one twice as wide gives the same S/N.
double steepest_for(std::size_t box);

/// The axes at the drift search's own FFT size. --fft-size stands in for --resolution unless another search has taken
/// it. Throws InputError if the recording is too short.
Axes axes_for_tracks(const RecordingInfo& info, const SearchSettings& settings, bool fft_size_is_taken);

/// The grid of powers that tracks run through.
///
///     Row           one spectrum, or the sum of a few consecutive ones
///     Column        half a bin of voltages, or one bin of stored spectra
///     Cell          one row of one column; as a unit of width, the cell() columns that a narrow signal covers
///     Slope         a drift rate, in columns a row
///     Time segment  the rows that one track is summed over: the whole recording, where memory allows
struct Grid {
    /// `noise` is for stored spectra. Throws InputError.
    Grid(Axes fine, const SearchSettings& settings, const std::optional<StoredNoise>& noise);

    [[nodiscard]] bool stored() const { return axes.recording().spectra.has_value(); }
    [[nodiscard]] double bin_hz() const { return std::abs(axes.bin_step_hz()); }
    [[nodiscard]] double row_s() const { return to_double(row_spectra) * axes.spectrum_s(); }
    /// How many powers one cell sums, if none is missing.
    [[nodiscard]] double row_gamma_shape() const {
        return gamma_shape * to_double(row_spectra * axes.recording().polarizations);
    }
    /// The columns that a narrow signal with this slope covers in a row.
    [[nodiscard]] double cell(double slope) const { return stored() ? std::max(1.0, std::abs(slope)) : 2; }
    /// The bins that a signal with this slope crosses within one FFT.
    [[nodiscard]] double chirp_of(double slope) const { return slope / to_double(bin_columns * row_spectra); }
    /// The width of the boxcar that matches the smear of the fastest signal.
    [[nodiscard]] std::size_t widest_box() const;
    /// The memory of a PowerWindow with this many columns.
    [[nodiscard]] std::uint64_t bytes(std::size_t columns) const {
        return chirps.size() * rows * columns * sizeof(float);
    }
    /// The narrowest window that still advances, given its margins and its overlap with the next.
    [[nodiscard]] std::size_t least_window() const { return 9 * static_cast<std::size_t>(margin); }

    Axes axes;
    std::vector<float> window;
    double gamma_shape;    ///< of one bin of one stream's spectrum
    double bins_per_value; ///< see window.hpp
    std::size_t bin_columns;
    std::size_t row_spectra = 1;
    std::size_t rows = 0;                  ///< in the longest time segment
    std::vector<IndexRange> time_segments; ///< their rows, numbered by time
    bool cut_for_memory = false;           ///< more memory would give longer time segments
    double max_drift_hz_per_s = 0;         ///< as asked, unless the band is too narrow for that
    double max_slope = 0;
    std::vector<double> chirps; ///< bins within one FFT; each has its own powers
    Column reach = 0;           ///< no track ends further than this from its start
    Column alignment = 0;       ///< a multiple of the columns in every layer's group of starts
    Column margin = 0;          ///< `reach` plus a track's surroundings, rounded up to `alignment`

private:
    void fit_slopes(double asked_hz_per_s, std::size_t band_bins);
};

} // namespace ozma::drift
