#include "app/process_memory.hpp"

#include <fstream>
#include <malloc.h>
#include <unistd.h>

namespace ozma {
namespace {

std::uint64_t resident_bytes() {
    std::uint64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages; // the second number counts resident ones
    return pages * static_cast<std::uint64_t>(sysconf(_SC_PAGE_SIZE));
}

void release_freed_memory() {
#ifdef __GLIBC__
    constexpr int large_bytes = 1 << 20;
    mallopt(M_MMAP_THRESHOLD, large_bytes);
    mallopt(M_TRIM_THRESHOLD, large_bytes);
    malloc_trim(0);
#endif
}

} // namespace

ProcessMemory process_memory() {
    return {resident_bytes, release_freed_memory};
}

void keep_freed_memory() {
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 128 << 20);
    mallopt(M_ARENA_MAX, 1);
#endif
}

} // namespace ozma
