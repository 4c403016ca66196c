// How a recording's description is stored. Changing that takes a new format version, and a way to read the old.
#pragma once

#include "pipeline/input/recording.hpp"
#include "pipeline/storage/archive.hpp"
#include "pipeline/stream/selection.hpp"

namespace ozma {

void transfer(Archive& archive, IndexRange& range);
/// Reading throws InputError unless it describes a recording that a reader could have opened.
void transfer(Archive& archive, RecordingInfo& info);

} // namespace ozma
