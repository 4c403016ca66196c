#pragma once

#include <unistd.h>

#include <cstdint>

namespace ozma {

inline std::uint64_t physical_memory_bytes() {
    return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE));
}

} // namespace ozma
