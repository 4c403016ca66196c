#pragma once

#include "pipeline/input/plain_recording.hpp"

namespace ozma {

inline constexpr std::size_t max_sigmf_metadata_bytes = std::size_t{64} << 20;

struct SigmfCapture {
    std::uint64_t sample_start = 0; ///< from the first sample of the data file
    std::uint64_t header_bytes = 0;
    std::optional<std::uint64_t> global_index;
    std::optional<double> frequency_hz;
    std::optional<UtcTime> time;
    double time_step_s = 1; ///< what its last written digit is worth
};

/// What a search needs from a .sigmf-meta file.
struct SigmfMetadata {
    Word word;
    bool complex = true;
    std::size_t channels = 1;
    std::optional<double> sample_rate_hz;
    std::string dataset; ///< the data file's name, if it is not the usual one
    bool metadata_only = false;
    std::uint64_t trailing_bytes = 0;
    std::uint64_t first_index = 0;      ///< what the metadata call the first sample
    std::vector<SigmfCapture> captures; ///< in order, the first at sample 0
};

/// Throws InputError, which does not name the file.
SigmfMetadata parse_sigmf_metadata(std::string_view text, const InputSettings& settings);

/// With null for each NaN and Infinity, which Python writes though JSON has neither.
std::string with_finite_numbers(std::string_view text);

} // namespace ozma
