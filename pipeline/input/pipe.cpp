#include "pipeline/input/pipe.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/input/scratch_file.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ozma {
namespace {

FileHandle reopened(int descriptor) {
    return FileHandle(fdopen(dup(descriptor), "rb"));
}

bool is_whole_file(std::FILE* file) {
    struct stat status {};
    return fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) && lseek(fileno(file), 0, SEEK_CUR) == 0;
}

} // namespace

bool is_pipe(const std::filesystem::path& path) {
    std::error_code ignored;
    return path == "-" || is_fifo(path, ignored);
}

PipeCopy::PipeCopy(const std::filesystem::path& path, const std::filesystem::path& folder, const PipeSettings& settings)
    : settings_(settings), name_(path == "-" ? "standard input" : path),
      pipe_(path == "-" ? reopened(STDIN_FILENO) : FileHandle(std::fopen(path.c_str(), "rbe"))) {
    if (!pipe_)
        throw InputError(name_, "cannot be read: " + std::generic_category().message(errno));
    if (isatty(fileno(pipe_.get())) != 0)
        throw InputError(name_, "is a terminal; pipe a recording into it, or name a file");
    if ((ended_ = is_whole_file(pipe_.get())))
        return;
    std::string location = scratch_folder(folder) / "ozma-input-XXXXXX";
    copy_.reset(fdopen(mkstemp(location.data()), "w+b"));
    if (!copy_)
        throw InputError(scratch_folder(folder),
                         "cannot hold a copy of " + name_.string() + "; set TMPDIR to a folder that can");
    location_ = location;
    settings.began(name_.string(), location_);
}

// The program that feeds the pipe has usually been stopped too, and is given a moment to write what it holds.
bool PipeCopy::wait_for_bytes() {
    using namespace std::chrono_literals;
    constexpr int patience_ms = 100;
    for (pollfd request{fileno(pipe_.get()), POLLIN, 0};;) {
        const auto now = std::chrono::steady_clock::now();
        if (!deadline_ && settings_.is_stopped())
            deadline_ = now + 500ms;
        if (deadline_ && now > *deadline_)
            return false;
        if (poll(&request, 1, patience_ms) > 0)
            return true;
    }
}

File PipeCopy::up_to(std::uint64_t bytes) {
    std::vector<char> piece(std::size_t{1} << 20);
    while (!ended_ && bytes_ < bytes) {
        const ssize_t count = wait_for_bytes() ? ::read(fileno(pipe_.get()), piece.data(),
                                                        std::min<std::uint64_t>(piece.size(), bytes - bytes_))
                                               : 0;
        if (count < 0 && errno != EINTR && errno != EAGAIN)
            throw InputError(name_, "cannot be read: " + std::generic_category().message(errno));
        ended_ = count == 0;
        const auto size = static_cast<std::size_t>(std::max<ssize_t>(count, 0));
        if (std::fwrite(piece.data(), 1, size, copy_.get()) != size || std::fflush(copy_.get()) != 0)
            throw std::runtime_error(location_.parent_path().string() + ": cannot hold a copy of " + name_.string() +
                                     ": " + std::generic_category().message(errno) +
                                     "; set TMPDIR to a folder that can");
        bytes_ += size;
    }
    return {name_, reopened(fileno((copy_ ? copy_ : pipe_).get())), location_};
}

void PipeCopy::discard() const {
    if (copy_)
        std::remove(location_.c_str());
}

} // namespace ozma
