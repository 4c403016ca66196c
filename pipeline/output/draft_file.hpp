#pragma once

#include <cstdio>
#include <filesystem>
#include <span>
#include <string_view>

namespace ozma {

/// A file that takes its name only once it is complete and on disk. A draft that is not published is removed.
class DraftFile {
public:
    /// Throws std::system_error, as do write() and finish().
    explicit DraftFile(std::filesystem::path path);
    DraftFile(const DraftFile&) = delete;
    DraftFile& operator=(const DraftFile&) = delete;
    ~DraftFile();

    void write(std::span<const std::byte> bytes);
    void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
    /// Brings the draft to disk. After this, publish() does not run out of room.
    void finish();
    void publish();

private:
    [[noreturn]] void fail() const;

    std::filesystem::path path_;
    std::filesystem::path draft_path_;
    std::FILE* file_;
};

} // namespace ozma
