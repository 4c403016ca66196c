#include "pipeline/storage/draft_file.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

namespace ozma {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view draft_extension = ".draft";

// A draft of NAME is .NAME.PID.draft, with a long name cut so that it fits.
std::string draft_name_start(const fs::path& path) {
    return path.filename().string().substr(0, 200) + '.';
}

// One that was killed is still listed until its parent has heard of that.
bool is_dead(pid_t process) {
    std::string status;
    std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), status);
    return status.find(") Z ") != std::string::npos || (kill(process, 0) != 0 && errno == ESRCH);
}

} // namespace

void remove_dead_drafts(const fs::path& folder, std::string_view name_start) {
    const std::string prefix = std::string(".").append(name_start);
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != end(entry); entry.increment(error)) {
        const std::string stem = entry->path().stem();
        if (!stem.starts_with(prefix) || entry->path().extension() != draft_extension)
            continue;
        if (const auto process = to_number<pid_t>(stem.substr(stem.rfind('.') + 1)); process > 0 && is_dead(*process))
            unlink(entry->path().c_str());
    }
}

FileStamp::FileStamp(fs::path path) : path_(std::move(path)) {
    if (struct stat status{}; lstat(path_.c_str(), &status) == 0)
        stamp_ = {static_cast<std::int64_t>(status.st_ino), status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

void FileStamp::check_no_newcomer() const {
    if (const FileStamp now(path_); now.stamp_ != stamp_ && now.stamp_ != decltype(stamp_){})
        throw InputError(path_,
                         "was written by another run meanwhile, and is left as it is; choose another name with -o");
}

DraftFile::DraftFile(fs::path path, DeadDrafts dead_drafts)
    : path_(std::move(path)), earlier_(path_),
      draft_(path_.parent_path() / ('.' + draft_name_start(path_) + std::to_string(getpid())).append(draft_extension)) {
    if (dead_drafts == DeadDrafts::remove)
        remove_dead_drafts(absolute(path_).parent_path(), draft_name_start(path_));
    const auto held = hold_interrupts();
    file_.reset(std::fopen(draft_.path().c_str(), "wbe"));
    if (!file_)
        fail();
}

void DraftFile::write(std::span<const std::byte> bytes) {
    write_at(written_, bytes);
    written_ += bytes.size();
}

void DraftFile::write_at(std::uint64_t offset, std::span<const std::byte> bytes) const {
    for (std::size_t done = 0; done < bytes.size();) {
        const ssize_t count =
            pwrite(fileno(file_.get()), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
        if (count < 0 && errno != EINTR)
            fail();
        done += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    }
}

void DraftFile::reserve(std::uint64_t bytes) const {
    const int descriptor = fileno(file_.get());
    const auto length = static_cast<off_t>(bytes);
    if (fallocate(descriptor, 0, 0, length) != 0 &&
        (errno == ENOSPC || errno == EDQUOT || ftruncate(descriptor, length) != 0))
        fail();
}

void DraftFile::finish() {
    if (file_ && (fsync(fileno(file_.get())) != 0 || std::fclose(file_.release()) != 0))
        fail();
}

void DraftFile::publish() {
    finish();
    earlier_.check_no_newcomer();
    if (std::rename(draft_.path().c_str(), path_.c_str()) != 0)
        fail();
}

void DraftFile::fail() const {
    throw std::system_error(errno, std::generic_category(), path_.string() + ": cannot be written");
}

void check_is_no_input(const fs::path& output, std::span<const fs::path> inputs) {
    std::error_code ignored;
    for (const fs::path& input : inputs)
        if (equivalent(output, input == "-" ? "/dev/stdin" : input, ignored))
            throw InputError(output, "is the input, which is never replaced; choose another name with -o");
}

void check_output_file(const fs::path& path, bool overwrite, std::span<const fs::path> inputs) {
    check_is_no_input(path, inputs);
    if (is_there(path) && !is_regular_file(path))
        throw InputError(path, "is not a file; choose another name with -o");
    if (!is_there(absolute(path).parent_path()))
        throw InputError(path, "is in a folder that does not exist; make it first");
    if (is_there(path) && !overwrite)
        throw InputError(path, "exists; give --overwrite to replace it");
    try {
        const DraftFile trial(path);
    } catch (const std::system_error& error) {
        throw InputError(error.what() + std::string("; choose another name with -o"));
    }
}

} // namespace ozma
