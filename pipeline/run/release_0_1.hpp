// The one migration: release 0.1 stored findings by position, in an Archive of version 2. These turn that into version
// 1 of each search's state, so they never change again. They throw InputError.
#pragma once

#include "pipeline/core/observer.hpp"
#include "pipeline/storage/archive.hpp"
#include "pipeline/storage/state.hpp"

namespace ozma {

/// From the bytes of /unit/findings. The state is ready for reading.
std::unique_ptr<State> migrate_unit(std::span<const std::byte> released);

/// From what follows a checkpoint's identity. A pulse search that was under way is dropped, and the observer is told.
void migrate_checkpoint(Archive& released, State& state, const Observer& observer);

} // namespace ozma
