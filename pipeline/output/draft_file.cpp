#include "pipeline/output/draft_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace ozma {

DraftFile::DraftFile(std::filesystem::path path)
    : path_(std::move(path)),
      draft_path_(path_.parent_path() / ("." + path_.filename().string() + "." + std::to_string(getpid()) + ".draft")),
      file_(std::fopen(draft_path_.c_str(), "wbe")) {
    if (file_ == nullptr)
        fail();
}

DraftFile::~DraftFile() {
    if (file_ != nullptr)
        std::fclose(file_);
    std::error_code ignored;
    std::filesystem::remove(draft_path_, ignored);
}

void DraftFile::write(std::span<const std::byte> bytes) {
    if (std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size())
        fail();
}

void DraftFile::finish() {
    if (file_ == nullptr)
        return;
    if (std::fflush(file_) != 0 || fsync(fileno(file_)) != 0 || std::fclose(std::exchange(file_, nullptr)) != 0)
        fail();
}

void DraftFile::publish() {
    finish();
    if (std::rename(draft_path_.c_str(), path_.c_str()) != 0)
        fail();
}

void DraftFile::fail() const {
    throw std::system_error(errno, std::generic_category(), path_.string() + ": cannot be written");
}

} // namespace ozma
