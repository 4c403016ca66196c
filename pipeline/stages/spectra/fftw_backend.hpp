#pragma once

#include "pipeline/stages/spectra/spectra_stage.hpp"

namespace ozma {

std::unique_ptr<Backend> make_fftw_backend();

} // namespace ozma
