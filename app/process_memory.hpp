// What the program does to the memory of its whole process, which a library must leave alone.
#pragma once

#include "pipeline/compute/execution.hpp"

namespace ozma {

/// For ExecutionOptions::process, so that --memory holds for the whole process.
ProcessMemory process_memory();

/// For a guest: fresh pages for each chunk's arrays would cost as much of the CPU as the work in them.
void keep_freed_memory();

} // namespace ozma
