#pragma once

#include "pipeline/core/by_type.hpp"
#include "pipeline/result/candidate.hpp"
#include "pipeline/result/picture.hpp"
#include "pipeline/result/waterfall.hpp"

#include <map>

namespace ozma {

inline std::size_t threshold_step_bins(const Axes& axes) {
    return std::min(axes.bins(), std::max<std::size_t>(8, axes.bins() / 4096));
}

/// What a search found, and how.
struct SearchResult {
    Axes axes;
    std::vector<std::string> searches{};        ///< their names
    std::vector<Candidate> candidates{};        ///< most significant first
    bool truncated = false;                     ///< there were more, and only the strongest were kept
    bool stopped_early = false;                 ///< the candidates are the first that were found, not the strongest
    std::vector<float> mean_spectrum{};         ///< [subband][bin]: power per sample, NaN where there are no data
    std::size_t merged_bins = 1;                ///< bins of `axes` in each bin of the mean spectrum
    std::vector<std::uint64_t> valid_spectra{}; ///< [subband]
    Waterfall waterfall;
    std::optional<StoredNoise> noise{};        ///< as estimated, for stored spectra
    ByType outcomes{};                         ///< what each search says of its own work
    std::map<Kind, double> threshold_sigmas{}; ///< the highest of each kind; 0 if it is not one of sigmas
    std::optional<double> track_bin_hz{};      ///< the resolution of drifting candidates
    std::optional<std::uint32_t> input_id{};   ///< the recording's fingerprint, unless it came through a pipe
    std::optional<UtcTime> input_changed{};    ///< when its files had last changed, if the fingerprint could miss that
    std::string device{};
    bool verified = false; ///< every result was recomputed with FFTW
    double elapsed_s = 0;  ///< from the first read to the last candidate
    std::vector<std::string> warnings{};
    /// [subband][step]: what a line had to exceed in the middle of every threshold_step_bins(), as the mean spectrum
    /// has it. NaN where none was looked for, and empty if no search looks for lines.
    std::vector<float> line_thresholds{};

    // These are for the report, and a unit has none.
    std::string recording_name{};
    std::optional<double> false_alarms{};
    std::vector<Picture> pictures{};

    /// These two give the frequency axis of one subband of the mean spectrum.
    [[nodiscard]] double bin_step_hz(std::size_t subband) const {
        return static_cast<double>(merged_bins) * axes.bin_step_hz(subband);
    }
    [[nodiscard]] double first_frequency_hz(std::size_t subband) const {
        return axes.frequency_hz(subband, 0) + static_cast<double>(merged_bins - 1) / 2 * axes.bin_step_hz(subband);
    }
};

} // namespace ozma
