#include "pipeline/input/scratch_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>

namespace ozma {

std::filesystem::path scratch_folder(const std::filesystem::path& near) {
    if (const char* const chosen = std::getenv("TMPDIR"); chosen != nullptr && *chosen != '\0')
        return chosen;
    return near.empty() ? "/var/tmp" : near;
}

FileHandle open_nameless(const std::filesystem::path& folder) {
    std::string path = folder / ".ozma-XXXXXX";
    FileHandle handle(fdopen(mkstemp(path.data()), "w+b"));
    if (handle)
        unlink(path.c_str());
    return handle;
}

bool ScratchFile::has_room(const std::filesystem::path& folder, std::uint64_t bytes) {
    std::error_code error;
    rlimit limit{};
    return bytes <= std::filesystem::space(folder, error).available / 2 && !error &&
           getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes <= limit.rlim_cur;
}

std::optional<ScratchFile> ScratchFile::with_room(const std::filesystem::path& folder, std::uint64_t bytes) {
    if (!has_room(folder, bytes))
        return std::nullopt;
    FileHandle handle = open_nameless(folder);
    if (!handle || posix_fallocate(fileno(handle.get()), 0, static_cast<off_t>(bytes)) != 0)
        return std::nullopt;
    return ScratchFile(folder, std::move(handle));
}

ScratchFile::ScratchFile(const std::filesystem::path& folder) : ScratchFile(folder, open_nameless(folder)) {
    check(handle_ ? 0 : -1, 0);
}

void ScratchFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
    check(pread(fileno(handle_.get()), bytes.data(), bytes.size(), static_cast<off_t>(offset)), bytes.size());
}

void ScratchFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
    check(pwrite(fileno(handle_.get()), bytes.data(), bytes.size(), static_cast<off_t>(offset)), bytes.size());
}

void ScratchFile::check(std::int64_t done, std::size_t wanted) const {
    if (done != static_cast<std::int64_t>(wanted))
        throw std::runtime_error(folder_.string() + ": cannot hold a temporary file: " +
                                 std::generic_category().message(done < 0 ? errno : ENOSPC) +
                                 "; set TMPDIR to a folder that can");
}

} // namespace ozma
