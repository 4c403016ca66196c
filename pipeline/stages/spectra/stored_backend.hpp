#pragma once

#include "pipeline/stages/spectra/spectra_stage.hpp"

namespace ozma {

/// For spectra that already exist, so that nothing is transformed. A frame is one spectrum of floats.
std::unique_ptr<Backend> make_stored_backend();

} // namespace ozma
