// Data that a recorder lost without saying so, and filled with zeros or another constant.
#pragma once

#include "pipeline/input/recording.hpp"

namespace ozma {

/// Marks the frames that hold any of the bytes from `begin` up to `end`.
void mark_frames(std::vector<bool>& lost, std::size_t frame_bits, std::size_t begin, std::size_t end);

/// Marks the frames of one channel group's `bytes` that are one value throughout. Where zero bytes do not stand for
/// zero volts, even a short run of them is a strong signal near 0 Hz, so it marks the frames that hold such a run too.
void mark_dropouts(std::vector<bool>& lost, std::size_t frame_bits, std::span<const std::byte> bytes,
                   const RecordingInfo& info);

} // namespace ozma
