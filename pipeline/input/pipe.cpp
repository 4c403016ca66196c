#include "pipeline/input/pipe.hpp"

#include "pipeline/error.hpp"
#include "pipeline/input/scratch_file.hpp"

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

PipeCopy::PipeCopy(const std::filesystem::path& path, const PipeSettings& settings)
    : name_(path == "-" ? "standard input" : path), folder_(scratch_folder(settings.folder)),
      pipe_(path == "-" ? reopened(STDIN_FILENO) : FileHandle(std::fopen(path.c_str(), "rbe"))) {
    if (!pipe_)
        throw InputError(name_, "cannot be read: " + std::generic_category().message(errno));
    if (isatty(fileno(pipe_.get())) != 0)
        throw InputError(name_, "is a terminal; pipe a recording into it, or name a file");
    if (is_whole_file(pipe_.get()))
        return;

    copy_ = open_nameless(folder_);
    if (!copy_)
        throw InputError(folder_, "cannot hold a copy of " + name_.string() + "; set TMPDIR to a folder that can");
    settings.notice("reading " + name_.string() + " before anything else; Ctrl-C discards it");
}

File PipeCopy::up_to(std::uint64_t bytes) {
    if (!copy_)
        return {name_, reopened(fileno(pipe_.get()))};
    std::vector<char> piece(std::size_t{1} << 20);
    while (const std::size_t count = std::fread(
               piece.data(), 1, std::min<std::uint64_t>(piece.size(), bytes - std::min(bytes, bytes_)), pipe_.get())) {
        if (std::fwrite(piece.data(), 1, count, copy_.get()) != count || std::fflush(copy_.get()) != 0)
            throw std::runtime_error(folder_.string() + ": cannot hold a copy of " + name_.string() + ": " +
                                     std::generic_category().message(errno) + "; set TMPDIR to a folder that can");
        bytes_ += count;
    }
    if (std::ferror(pipe_.get()) != 0)
        throw InputError(name_, "cannot be read: " + std::generic_category().message(errno));
    return {name_, reopened(fileno(copy_.get()))};
}

} // namespace ozma
