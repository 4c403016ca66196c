// A chunk's voltages once they are unpacked, and what is made of them.
#pragma once

#include "pipeline/stages/condition/condition.hpp"
#include "pipeline/stages/condition/spectrogram.hpp"
#include "pipeline/stages/condition/stream_noise.hpp"

namespace ozma::dispersed {

struct Streams {
    std::span<std::vector<float>> parts;   ///< [channel][polarization], with two floats a sample
    std::vector<std::vector<bool>> blanks; ///< [channel][run of blank_samples]
    std::size_t read_samples = 0;          ///< that come from the recording; the others are blank
    std::size_t own_first = 0;             ///< the chunk's first sample, among these
};

/// A column spans so many runs of blank_samples. Few channels are each cut into several strips.
Spectrogram spectrogram_of(const Streams& streams, const RunInput& source, std::size_t column_runs);

/// Fills in the chunk's weights, levels and gains, and noise in the blanks. Returns the share of bins that hold lines.
double whiten(const Streams& streams, const RunInput& source, Chunk& chunk);

} // namespace ozma::dispersed
