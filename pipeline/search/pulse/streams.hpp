// A chunk's voltages once they are unpacked, and what is made of them.
#pragma once

#include "pipeline/search/pulse/source.hpp"
#include "pipeline/search/pulse/spectrogram.hpp"
#include "pipeline/search/pulse/stream_noise.hpp"

namespace ozma::pulse {

struct Streams {
    std::span<std::vector<float>> parts;   ///< [channel][polarization], with two floats a tick
    std::vector<std::vector<bool>> blanks; ///< [channel][run of blank_ticks]
    std::size_t read_ticks = 0;            ///< that come from the recording; the others are blank
    std::size_t own_first = 0;             ///< the chunk's first tick, among these
};

/// A column spans so many runs of blank_ticks. Few channels are each cut into several strips.
Spectrogram spectrogram_of(const Streams& streams, const Source& source, std::size_t column_runs);

/// Fills in the chunk's weights, levels and gains, and noise in the blanks. Returns the share of bins that hold lines.
double whiten(const Streams& streams, const Source& source, Chunk& chunk);

} // namespace ozma::pulse
