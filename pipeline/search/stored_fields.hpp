// Which fields are stored, and in what order. Changing them takes a new format version, and a way to read the old.
#pragma once

#include "pipeline/storage/archive.hpp"

namespace ozma {

namespace pulse {
struct Crossing;
}

void transfer(Archive& archive, pulse::Crossing& crossing);

} // namespace ozma
