// The geometry of the drift search: tracks, the axis of columns, and the grid of powers.
#pragma once

#include "pipeline/core/number.hpp"
#include "pipeline/stages/noise/stored_noise.hpp"
#include "pipeline/stream/axes.hpp"
#include "pipeline/stream/search_settings.hpp"

#include <cmath>

namespace ozma::drift {

/// A straight line through the rows of one time segment.
struct Track {
    double start = 0; ///< the column in the middle of the first row
    double slope = 0; ///< columns a row

    [[nodiscard]] double at(double row) const { return start + slope * row; }
};

/// Power added up along a track, each cell with some weight.
struct PowerSum {
    double excess = 0;   ///< over the noise's mean
    double mean = 0;     ///< of the noise
    double variance = 0; ///< of the noise

    PowerSum& operator+=(const PowerSum& other) {
        return *this = {excess + other.excess, mean + other.mean, variance + other.variance};
    }
    [[nodiscard]] double ratio() const { return mean > 0 ? 1 + excess / mean : 1; }
    [[nodiscard]] double snr() const { return variance > 0 ? excess / std::sqrt(variance) : 0; }
    /// On noise, ratio() scatters like a mean of this many powers.
    [[nodiscard]] double gamma_shape() const { return mean * mean / variance; }
};

/// An index on the frequency axis along which ColumnLayout lays all subbands.
using Column = std::int64_t;

struct Columns {
    Column first = 0;
    Column end = 0;

    [[nodiscard]] bool empty() const { return end <= first; }
    [[nodiscard]] std::size_t size() const { return empty() ? 0 : static_cast<std::size_t>(end - first); }
    [[nodiscard]] bool holds(Column column) const { return first <= column && column < end; }
    [[nodiscard]] Columns within(Columns other) const {
        return {std::max(first, other.first), std::min(end, other.end)};
    }
};

/// The multiple of `step` at or below `column`.
constexpr Column round_down(Column column, Column step) {
    return column - (column % step + step) % step;
}

constexpr Column round_up(Column column, Column step) {
    return round_down(column + step - 1, step);
}

/// Lays subbands side by side. Those that touch in frequency touch here, so a track may run from one into the next.
/// Between others, and at both ends, lies a gap that no track crosses.
class ColumnLayout {
public:
    struct Piece {
        std::size_t subband = 0;
        Column origin = 0; ///< of the subband's bin 0
        Columns columns;   ///< those that are searched
    };

    /// Each bin takes `bin_columns` columns. Columns within `gap` of a wanted bin are searched too.
    ColumnLayout(const Axes& axes, std::size_t bin_columns, Column gap);

    /// From left to right. A lane's pieces are neighbours.
    [[nodiscard]] const std::vector<Piece>& pieces() const { return pieces_; }
    /// Includes the gaps at both ends.
    [[nodiscard]] Columns all() const { return {0, end_}; }
    [[nodiscard]] std::size_t nearest_piece(double column) const;
    [[nodiscard]] IndexRange pieces_in(Columns columns) const;

    /// The most bins that lie side by side without a gap.
    static std::size_t widest_band(const Axes& axes);

private:
    std::vector<Piece> pieces_;
    Column end_ = 0;
};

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

/// Columns half a bin apart sample the spectrum of voltages fully.
inline constexpr std::size_t voltage_bin_columns = 2;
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
    [[nodiscard]] double cell(double slope) const {
        return stored() ? std::max(1.0, std::abs(slope)) : voltage_bin_columns;
    }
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
