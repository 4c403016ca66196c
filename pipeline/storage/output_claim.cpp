#include "pipeline/storage/output_claim.hpp"

#include "pipeline/error.hpp"

#include <sys/file.h>
#include <sys/stat.h>

namespace ozma {
namespace {

// The run that held the lock removes the file, perhaps after this run has opened it.
bool is_still_named(std::FILE* file, const std::filesystem::path& path) {
    struct stat open {};
    struct stat named {};
    return fstat(fileno(file), &open) == 0 && stat(path.c_str(), &named) == 0 && open.st_ino == named.st_ino;
}

} // namespace

OutputClaim::OutputClaim(const std::filesystem::path& output, Kind kind) {
    constexpr int most_tries = 8;
    const std::filesystem::path path =
        kind == Kind::folder ? output / ".ozma.lock"
                             : output.parent_path() / ('.' + output.filename().string().substr(0, 200) + ".lock");
    const auto held = hold_interrupts();
    for (int tries = 0; tries < most_tries && !lock_file_; ++tries) {
        if (kind == Kind::folder)
            make_folders(output);
        lock_.reset(std::fopen(path.c_str(), "ae"));
        if (lock_ && flock(fileno(lock_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
            throw InputError(output, "another run is writing there; wait for it, or choose another name with -o");
        if (lock_ && is_still_named(lock_.get(), path))
            lock_file_.emplace(path);
    }
}

OutputClaim::~OutputClaim() {
    lock_file_.reset();
    lock_.reset();
    while (!new_folders_.empty())
        new_folders_.pop_back();
}

void OutputClaim::make_folders(const std::filesystem::path& path) {
    std::filesystem::path partial;
    std::error_code ignored;
    for (const std::filesystem::path& name : path)
        if (!is_there(partial /= name) && create_directory(partial, ignored))
            new_folders_.emplace_back(partial);
}

} // namespace ozma
