#pragma once

#include "pipeline/stream/axes.hpp"

namespace ozma {

class State;

/// Power summed over some consecutive spectra of one subband, and over its polarizations.
struct WaterfallStrip {
    std::size_t subband = 0;
    std::uint64_t first_spectrum = 0;
    std::size_t spectra = 0;
    std::vector<float> columns;
};

/// Power against time and frequency, coarse enough that its size does not grow with the recording.
class Waterfall {
public:
    /// A tile has `tile_spectra` spectra, a power of two, and can be cut into at most `tile_strips` strips.
    Waterfall(const Axes& axes, std::size_t tile_spectra, std::size_t tile_strips);

    /// An upper bound on a waterfall's memory.
    static std::uint64_t memory_bytes(const Axes& axes);

    /// The memory of the strips of one subband of one tile.
    static std::uint64_t tile_bytes(const Axes& axes, std::size_t tile_spectra, std::size_t tile_strips);

    [[nodiscard]] std::size_t rows() const { return rows_; }
    [[nodiscard]] std::size_t columns() const { return columns_; }
    [[nodiscard]] std::uint64_t row_spectra() const { return row_spectra_; }
    [[nodiscard]] std::size_t column_bins() const { return column_bins_; }

    /// Sums `spectra`, [polarization][bin], into columns. Each value may be the sum of `merged_bins`, which divides
    /// column_bins(). Threads may call it while another adds.
    [[nodiscard]] std::vector<float> to_columns(std::span<const float> spectra, std::size_t merged_bins = 1) const;
    void add(const WaterfallStrip& strip);
    /// Throws InputError if it has another shape.
    void add(const Waterfall& other);
    void store(State& state);

    /// [subband][row][column]: mean power per sample, NaN where there are no data. `offset` is taken off.
    [[nodiscard]] std::vector<float> means(double offset) const;

private:
    std::size_t fft_size_;
    std::size_t bins_;
    std::size_t column_bins_; // the last column may have fewer
    std::size_t columns_;
    std::uint64_t row_spectra_;
    std::size_t rows_;
    std::vector<std::vector<double>> sums_; // [subband][row][column], empty until the row has data
    std::vector<std::uint64_t> spectra_;    // [subband][row]
};

} // namespace ozma
