#pragma once

#include "pipeline/output/results_reader.hpp"
#include "pipeline/result/picture.hpp"

namespace ozma::report {

/// The mean spectrum and the waterfall of a results.h5, read a row at a time. Everything throws InputError.
class Spectra {
public:
    struct Row {
        std::size_t channel = 0;
        double first_hz = 0;
        double step_hz = 0;
        double valid_spectra = 0;
    };

    /// Keeps a reference to the file.
    explicit Spectra(const ResultsReader& file);

    [[nodiscard]] const ResultsReader& file() const { return file_; }
    [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
    [[nodiscard]] std::size_t bins() const { return bins_; }
    [[nodiscard]] std::size_t row_of(const Candidate& candidate) const;
    /// From the outer edge of a row's first bin to that of its last.
    [[nodiscard]] Interval band_hz(std::size_t row) const;
    [[nodiscard]] bool has_sky_frequencies() const { return file_.has("recording", "center_frequency_hz"); }
    [[nodiscard]] std::string frequency_label() const;

    /// The gamma shape of the noise in one bin of one spectrum: how many independent powers that sums.
    [[nodiscard]] double noise_shape() const { return noise_shape_; }
    /// What is added to a stored value to make it a power.
    [[nodiscard]] double noise_offset() const { return noise_offset_; }
    [[nodiscard]] std::vector<float> mean(std::size_t row) const;

    /// What a line had to exceed, at evenly spaced bins.
    struct Threshold {
        std::vector<float> values; ///< empty if there is none
        std::size_t step_bins = 1; ///< each value is for the middle of this many bins

        [[nodiscard]] float at(std::size_t bin) const;
    };

    /// If the file stores no threshold, this is the one that a peaks search would have set. `mean` is mean(row).
    [[nodiscard]] Threshold threshold(std::size_t row, std::span<const float> mean) const;

    [[nodiscard]] const Scale& times() const { return times_; }
    [[nodiscard]] std::size_t columns() const { return columns_; }
    /// Signed.
    [[nodiscard]] double column_hz(std::size_t row) const { return rows_[row].step_hz * column_bins_; }
    [[nodiscard]] double column_middle_hz(std::size_t row, std::size_t column) const;
    /// [time][column]: power over the band's shape.
    [[nodiscard]] std::vector<float> waterfall(std::size_t row) const;

private:
    const ResultsReader& file_;
    std::vector<Row> rows_;
    std::size_t bins_ = 0;
    double merged_bins_;
    double noise_shape_;
    double noise_offset_;
    Scale times_;
    std::size_t columns_ = 0;
    double column_bins_ = 1; // of the mean spectrum's
};

} // namespace ozma::report
