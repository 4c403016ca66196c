// How a recording's description is stored in a unit's samples and in its result. It names no files.
#pragma once

#include "pipeline/input/recording.hpp"
#include "pipeline/storage/archive.hpp"
#include "pipeline/storage/state.hpp"
#include "pipeline/stream/selection.hpp"

namespace ozma {

void store(Archive& archive, IndexRange& range);
void store(Archive& archive, RecordingInfo& info);
void store(State& state, RecordingInfo& info);
/// The site and the time frame. An archive has them apart from the rest, since earlier releases wrote none.
void store_place(Archive& archive, Target& target);

} // namespace ozma
