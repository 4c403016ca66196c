#include "pipeline/input/scratch_file.hpp"

#include "pipeline/core/threads.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>

namespace ozma {
namespace {

constexpr std::uint64_t stripe_bytes = 256 << 10;

} // namespace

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
    constexpr std::uint64_t least_part_bytes = 64 << 20;
    std::vector<FileHandle> handles(std::clamp<std::uint64_t>(bytes / least_part_bytes, 1, 8));
    const std::uint64_t part_bytes = handles.size() == 1 ? bytes : bytes / handles.size() + stripe_bytes;
    run_all(handles.size(), handles.size(), [&](std::size_t part) {
        if (FileHandle handle = open_nameless(folder);
            handle && posix_fallocate(fileno(handle.get()), 0, static_cast<off_t>(part_bytes)) == 0)
            handles[part] = std::move(handle);
    });
    if (std::ranges::any_of(handles, std::logical_not{}))
        return std::nullopt;
    return ScratchFile(folder, std::move(handles));
}

ScratchFile::ScratchFile(const std::filesystem::path& folder) : folder_(folder) {
    check(handles_.emplace_back(open_nameless(folder)) ? 0 : -1, 0);
}

ScratchFile::~ScratchFile() {
    std::vector<std::jthread> closing;
    try {
        for (; handles_.size() > 1; handles_.pop_back())
            closing.emplace_back([handle = std::move(handles_.back())]() mutable { handle.reset(); });
    } catch (const std::exception&) { // this thread closes the rest
        handles_.clear();
    }
}

template <typename Byte, typename Call>
void ScratchFile::transfer(std::uint64_t offset, std::span<Byte> bytes, Call call) const {
    for (std::size_t count = 0; !bytes.empty(); offset += count, bytes = bytes.subspan(count)) {
        const std::uint64_t stripe = offset / stripe_bytes;
        const std::uint64_t place = stripe / handles_.size() * stripe_bytes + offset % stripe_bytes;
        count = std::min(bytes.size(), stripe_bytes - offset % stripe_bytes);
        check(call(fileno(handles_[stripe % handles_.size()].get()), bytes.data(), count, static_cast<off_t>(place)),
              count);
    }
}

void ScratchFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
    transfer(offset, bytes, pread);
}

void ScratchFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
    transfer(offset, bytes, pwrite);
}

void ScratchFile::check(std::int64_t done, std::size_t wanted) const {
    if (done != static_cast<std::int64_t>(wanted))
        throw std::runtime_error(folder_.string() + ": cannot hold a temporary file: " +
                                 std::generic_category().message(done < 0 ? errno : ENOSPC) +
                                 "; set TMPDIR to a folder that can");
}

} // namespace ozma
