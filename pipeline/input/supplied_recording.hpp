#pragma once

#include "pipeline/input/recording.hpp"

#include <ozma/source.hpp>

namespace ozma {

/// The samples of a library's caller, as a recording that keeps a reference to them. Throws InputError.
std::unique_ptr<Recording> open_supplied(Source& source, const InputSettings& settings);

} // namespace ozma
