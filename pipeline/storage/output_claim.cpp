#include "pipeline/storage/output_claim.hpp"

#include "pipeline/core/error.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include <thread>

namespace ozma {
namespace {

// The run that held the lock removes the file, perhaps after this run has opened it.
bool is_still_named(std::FILE* file, const std::filesystem::path& path) {
    struct stat open {};
    struct stat named {};
    return fstat(fileno(file), &open) == 0 && stat(path.c_str(), &named) == 0 && open.st_ino == named.st_ino;
}

// A run that was just killed keeps its lock until the system has freed its memory, and then leaves the file there.
bool is_of_live_run(std::FILE* file, const std::filesystem::path& path) {
    using namespace std::chrono_literals;
    const auto is_held = [&] { return flock(fileno(file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; };
    if (!is_held())
        return false;
    for (const auto end = std::chrono::steady_clock::now() + 2s; is_held(); std::this_thread::sleep_for(10ms))
        if (std::chrono::steady_clock::now() > end)
            return true;
    return !is_still_named(file, path);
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
        if (lock_ && is_of_live_run(lock_.get(), path))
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
