#pragma once

#include "pipeline/backend/engine.hpp"

namespace ozma {

std::unique_ptr<Backend> make_fftw_backend();

} // namespace ozma
