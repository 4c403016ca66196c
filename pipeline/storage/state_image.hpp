// A State as the bytes of an HDF5 file, for another file to hold.
#pragma once

#include "pipeline/storage/state.hpp"

#include <span>

namespace ozma {

std::vector<std::byte> state_image(const State& state);

/// Throws InputError if the bytes are damaged.
std::unique_ptr<State> state_in(std::span<const std::byte> image);

} // namespace ozma
