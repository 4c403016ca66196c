// Which fields are stored, and in what order. Changing them takes a new format version, and a way to read the old.
#pragma once

#include "pipeline/work/archive.hpp"

namespace ozma {

struct RecordingInfo;
struct IndexRange;

namespace pulse {
struct Crossing;
}

void transfer(Archive& archive, IndexRange& range);
void transfer(Archive& archive, pulse::Crossing& crossing);
/// Reading throws InputError unless it describes a recording that a reader could have opened.
void transfer(Archive& archive, RecordingInfo& info);

} // namespace ozma
