#pragma once

#include "pipeline/stages/condition/condition.hpp"
#include "pipeline/stages/condition/spectrogram.hpp"
#include "pipeline/stages/condition/stream_noise.hpp"

namespace ozma::dispersed {

/// A chunk's voltages, unpacked.
struct Streams {
    std::span<std::vector<float>> parts;   ///< [channel][polarization], with two floats a sample
    std::vector<std::vector<bool>> blanks; ///< [channel][run of blank_samples]
    std::size_t read_samples = 0;          ///< how many come from the recording; the others are blank
    std::size_t own_first = 0;             ///< where the chunk's first sample lies in these arrays
};

/// Each column spans `column_runs` * blank_samples. Where there are few channels, each is cut into several strips.
Spectrogram spectrogram_of(const Streams& streams, const RunInput& input, std::size_t column_runs);

/// Sets the chunk's weights, levels and gains, and fills the blanks with noise. Returns the fraction of bins that hold
/// lines.
double whiten(const Streams& streams, const RunInput& input, Chunk& chunk);

} // namespace ozma::dispersed
