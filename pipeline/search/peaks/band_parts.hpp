// The peaks search follows the noise through time in 32 parts of the band. What lifts at most four of them may be a
// signal, and what lifts more is the noise's own change.
#pragma once

#include "pipeline/search/peaks/peak_judge.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"

namespace ozma::peaks {

class BandParts {
public:
    static constexpr std::size_t most = 32;
    static constexpr std::size_t reach = 4; ///< of a running median over the parts

    explicit BandParts(std::size_t bins) : bins_(bins), count_(std::clamp<std::size_t>(bins / 4, 1, most)) {}

    [[nodiscard]] std::size_t count() const { return count_; }
    /// With fewer parts, the band has one level at a time.
    [[nodiscard]] bool are_told_apart() const { return count_ == most; }
    [[nodiscard]] IndexRange bins_of(std::size_t part) const {
        return {part * bins_ / count_, (part + 1) * bins_ / count_};
    }
    [[nodiscard]] std::size_t part_of(std::size_t bin) const { return ((bin + 1) * count_ - 1) / bins_; }
    template <typename T>
    [[nodiscard]] std::span<T> part(std::span<T> spectrum, std::size_t index) const {
        return spectrum.subspan(bins_of(index).first, bins_of(index).size());
    }

    /// Sets some bins of `scaled` to those of the spectrum, times their part's factor.
    void scale(std::span<const float> spectrum, std::span<const IndexRange> bins, std::span<const float> factors,
               std::span<float> scaled) const;
    /// Appends the mean amplitude in each part of each of some spectra, [spectrum][bin].
    void add_amplitudes(std::span<const float> spectra, std::vector<float>& amplitudes) const;
    /// For each spectrum of `amplitudes`, [spectrum][part]: the mean of the middle half of its positive ones, or 0. A
    /// median would jump about if half of the band changed.
    [[nodiscard]] std::vector<float> middle_means(std::span<const float> amplitudes) const;
    /// On noise, an amplitude's standard deviation over its mean, where a bin sums `spectra` spectra.
    [[nodiscard]] float amplitude_error(const PeakRules& rules, std::size_t spectra = 1) const;
    /// The least and the greatest median of `values`, [part], over stretches that no signal can lift.
    [[nodiscard]] std::pair<float, float> range_of_medians(std::span<const float> values) const;
    /// A quick test. If it is false, all those medians lie between 1 / `ratio` and `ratio`.
    [[nodiscard]] bool may_have_median_beyond(std::span<const float> values, float ratio) const;
    /// The error of such a median, over that of one value.
    [[nodiscard]] float median_gain() const;
    /// A running median wears away the ends of a loud stretch if a steady signal fills one of its parts. This lets
    /// `medians` spread to the next parts, as far as those parts' `own` values reach.
    static void restore_edges(std::span<float> medians, std::span<const float> own);
    /// Gives each part the highest of its own and its neighbours' values, since an edge may lie inside a part.
    static void err_high(std::span<float> values);

private:
    std::size_t bins_;
    std::size_t count_;
};

// Two quick tests of whether a tile's spectra should be levelled one by one. A false yes costs only time.

/// Whether the rows that a request gave differ in level, or scatter as sums of unequal spectra do.
bool rows_look_uneven(const PeakRules& rules, const PowerRequest& request, std::span<const float> rows);

/// Whether a spectrum is louder than the mean of `spectra` spectra, by its `own` amplitudes and the `usual` ones of
/// their sum. Both are [stream][part].
bool looks_loud(const PeakRules& rules, std::span<const float> own, std::span<const float> usual, std::size_t spectra);

} // namespace ozma::peaks
