#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace ozma {

/// A regular file, which threads may read at once.
class File {
public:
    /// Throws InputError if it cannot be read.
    explicit File(std::filesystem::path path);

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    [[nodiscard]] std::uint64_t size() const { return size_; }

    void read(std::uint64_t offset, std::span<std::byte> bytes) const;
    /// Up to `length` bytes, fewer at the end of the file.
    [[nodiscard]] std::string text(std::uint64_t offset, std::size_t length) const;

private:
    struct Close {
        void operator()(std::FILE* file) const { std::fclose(file); }
    };

    std::filesystem::path path_;
    std::unique_ptr<std::FILE, Close> handle_;
    std::uint64_t size_ = 0;
};

/// Files read end to end, each cut to a whole number of records.
class FileSequence {
public:
    FileSequence(std::vector<File> files, std::size_t record_bytes);

    [[nodiscard]] const std::filesystem::path& path() const { return files_.front().path(); }
    [[nodiscard]] std::uint64_t size() const { return starts_.back(); }
    /// The offset of each file, then the end.
    [[nodiscard]] std::span<const std::uint64_t> starts() const { return starts_; }
    /// One line for each file that ends within a record, which it calls `record_name`.
    [[nodiscard]] std::vector<std::string> cut_warnings(std::string_view record_name) const;

    void read(std::uint64_t offset, std::span<std::byte> bytes) const;

private:
    std::vector<File> files_;
    std::vector<std::uint64_t> starts_{0};
};

} // namespace ozma
