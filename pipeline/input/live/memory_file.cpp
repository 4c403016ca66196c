#include "pipeline/input/live/memory_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>

namespace ozma {

MemoryFile::MemoryFile(std::filesystem::path name)
    : name_(std::move(name)), descriptor_(memfd_create("ozma-stream", MFD_CLOEXEC)) {
    require(descriptor_.is_open());
}

void MemoryFile::require(bool holds) const {
    if (!holds)
        throw std::system_error(errno, std::generic_category(), name_.string() + ": cannot be held in memory");
}

void MemoryFile::assign(std::span<const std::byte> bytes) {
    resize(bytes.size());
    write_at(0, bytes);
}

void MemoryFile::write_at(std::uint64_t offset, std::span<const std::byte> bytes) {
    for (std::size_t done = 0; done < bytes.size();) {
        const ssize_t count =
            pwrite(descriptor_.number(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
        require(count > 0 || errno == EINTR);
        done += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    }
}

void MemoryFile::resize(std::uint64_t bytes) {
    require(ftruncate(descriptor_.number(), static_cast<off_t>(bytes)) == 0);
}

File MemoryFile::file() const {
    return {name_, FileHandle(fdopen(fcntl(descriptor_.number(), F_DUPFD_CLOEXEC, 0), "rb")),
            "/proc/self/fd/" + std::to_string(descriptor_.number())};
}

std::unique_ptr<Recording> MemoryFile::open(const InputSettings& settings) const {
    std::vector<File> files;
    files.push_back(file());
    return open_files(std::move(files), settings);
}

} // namespace ozma
