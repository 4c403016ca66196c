// Two channels of a WAV file are usually I and Q. But a program that records audio in stereo writes one real signal to
// both, or leaves one silent, and as I/Q every line of that would have a mirror image.
#pragma once

#include "pipeline/input/recording.hpp"

namespace ozma {

/// The louder channel as real samples, if the other adds nothing to it. Otherwise the recording of I and Q as it is.
std::unique_ptr<Recording> as_audio_or_iq(std::unique_ptr<Recording> stereo);

} // namespace ozma
