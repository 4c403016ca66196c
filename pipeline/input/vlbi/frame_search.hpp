// Finds the frames in files that may start within one, or have lost some bytes.
#pragma once

#include "pipeline/input/file_sequence.hpp"
#include "pipeline/input/vlbi/vdif_header.hpp"

#include <functional>

namespace ozma {

/// What a recording's frames look like.
struct Framing {
    VdifHeader layout; ///< a valid frame's header
    /// Gives what the start of a frame says, in VDIF's terms.
    std::function<VdifHeader(std::span<const std::byte>)> header_of;
};

/// Whole frames, end to end. Warns of what lies between them.
FileSequence find_frames(std::vector<File> files, const Framing& framing, std::vector<std::string>& warnings);

} // namespace ozma
