#pragma once

#include "pipeline/backend/engine.hpp"

#include <functional>

namespace ozma {

/// For spectra that already exist, so that nothing is transformed. A frame is one spectrum of floats, and `prepare`
/// may change it as it is loaded.
std::unique_ptr<Backend> make_stored_backend(std::function<void(std::span<float>)> prepare = {});

} // namespace ozma
