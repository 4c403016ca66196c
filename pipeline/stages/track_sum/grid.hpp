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

/// Of so many neighbouring starts in a layer, only the best track is reported.
inline constexpr std::size_t group_starts = 8;
/// How far to each side of a track its surroundings are looked at, in cells.
inline constexpr double surroundings = 96;

/// The slope up to which a box of this width serves: the next, twice as wide, is as good there.
double steepest_for(std::size_t box);

/// The axes at the drift search's own FFT size. --fft-size stands in for --resolution unless another search has taken
/// it. Throws InputError if the recording is too short.
Axes axes_for_tracks(const RecordingInfo& info, const SearchSettings& settings, bool fft_size_is_taken);

/// The grid of powers that tracks run through. A row is some consecutive spectra, a column is half a bin of voltages
/// or a bin of stored spectra, and a segment is the rows that one track spans.
struct Grid {
    /// `noise` is for stored spectra. Throws InputError.
    Grid(Axes fine, const SearchSettings& settings, const std::optional<StoredNoise>& noise);

    [[nodiscard]] bool stored() const { return axes.recording().spectra.has_value(); }
    [[nodiscard]] double bin_hz() const { return std::abs(axes.bin_step_hz()); }
    [[nodiscard]] double row_s() const { return to_double(row_spectra) * axes.spectrum_s(); }
    /// The powers in a cell of a whole row.
    [[nodiscard]] double row_shape() const {
        return gamma_shape * to_double(row_spectra * axes.recording().polarizations);
    }
    /// The columns that a narrow signal with this slope covers in a row.
    [[nodiscard]] double cell(double slope) const { return stored() ? std::max(1.0, std::abs(slope)) : 2; }
    /// The bins that it crosses within one FFT.
    [[nodiscard]] double chirp_of(double slope) const { return slope / to_double(bin_columns * row_spectra); }
    /// The most columns that are added first, for the smear of the fastest signal.
    [[nodiscard]] std::size_t widest_box() const;
    /// What a window of so many columns takes.
    [[nodiscard]] std::uint64_t bytes(std::size_t columns) const {
        return chirps.size() * rows * columns * sizeof(float);
    }
    /// The narrowest window that still moves on.
    [[nodiscard]] std::size_t least_window() const { return 9 * static_cast<std::size_t>(margin); }

    Axes axes;
    std::vector<float> window;
    double gamma_shape;    ///< of one bin of one stream's spectrum
    double bins_per_value; ///< see window.hpp
    std::size_t bin_columns;
    std::size_t row_spectra = 1;
    std::size_t rows = 0;             ///< in the longest segment
    std::vector<IndexRange> segments; ///< their rows, numbered by time
    bool cut_for_memory = false;      ///< more memory would give longer segments
    double max_drift_hz_per_s = 0;    ///< as asked, unless the band is too narrow for that
    double max_slope = 0;
    std::vector<double> chirps; ///< bins within one FFT; each has its own powers
    Column reach = 0;           ///< no track ends further than this from its start
    Column alignment = 0;       ///< a multiple of every layer's group
    Column margin = 0;          ///< the reach and a track's surroundings, as a multiple of that

private:
    void fit_slopes(double asked_hz_per_s, std::size_t band_bins);
};

} // namespace ozma::drift
