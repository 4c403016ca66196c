#pragma once

#include "pipeline/stages/spectra/spectra_stage.hpp"

namespace ozma {

/// What one stage's device buffers add to spectra_stage_bytes(), if the device uses the host's memory.
std::uint64_t shared_stage_bytes(const SpectraSpec& spec, const Backend& backend);

} // namespace ozma
