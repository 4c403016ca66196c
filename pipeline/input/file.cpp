#include "pipeline/input/file.hpp"

#include "pipeline/error.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace ozma {

File::File(std::filesystem::path path) : path_(std::move(path)) {
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::status(path_, error);
    if (error)
        throw InputError(path_, "cannot be read: " + error.message());
    if (is_directory(status))
        throw InputError(path_, "is a folder; name a file in it");
    if (!is_regular_file(status))
        throw InputError(path_, "is a pipe or a device; save its data to a file first");
    handle_.reset(std::fopen(path_.c_str(), "rbe"));
    if (!handle_)
        throw InputError(path_, "cannot be read: " + std::generic_category().message(errno));
    size_ = std::filesystem::file_size(path_);
}

void File::read(std::uint64_t offset, std::span<std::byte> bytes) const {
    while (!bytes.empty()) {
        const ssize_t count = pread(fileno(handle_.get()), bytes.data(), bytes.size(), static_cast<off_t>(offset));
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            throw std::system_error(errno, std::generic_category(), path_.string());
        if (count == 0)
            throw std::runtime_error(path_.string() + ": became shorter while it was being read");
        offset += static_cast<std::size_t>(count);
        bytes = bytes.subspan(static_cast<std::size_t>(count));
    }
}

std::string File::text(std::uint64_t offset, std::size_t length) const {
    std::string text(std::min<std::uint64_t>(length, size_ - std::min(offset, size_)), '\0');
    read(offset, std::as_writable_bytes(std::span(text)));
    return text;
}

FileSequence::FileSequence(std::vector<File> files, std::size_t record_bytes) : files_(std::move(files)) {
    for (const File& file : files_)
        starts_.push_back(starts_.back() + file.size() / record_bytes * record_bytes);
}

std::vector<std::string> FileSequence::cut_warnings(std::string_view record_name) const {
    std::vector<std::string> warnings;
    for (std::size_t i = 0; i < files_.size(); ++i)
        if (const std::uint64_t spare = files_[i].size() - (starts_[i + 1] - starts_[i]); spare > 0)
            warnings.push_back(fmt::format("{}: ends within a {}; its last {} bytes are left out",
                                           files_[i].path().string(), record_name, spare));
    return warnings;
}

void FileSequence::read(std::uint64_t offset, std::span<std::byte> bytes) const {
    while (!bytes.empty()) {
        const auto index = static_cast<std::size_t>(std::ranges::upper_bound(starts_, offset) - starts_.begin()) - 1;
        const std::size_t count = std::min<std::uint64_t>(bytes.size(), starts_.at(index + 1) - offset);
        files_[index].read(offset - starts_[index], bytes.first(count));
        offset += count;
        bytes = bytes.subspan(count);
    }
}

} // namespace ozma
