#pragma once

#include "pipeline/core/names.hpp"

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace ozma {

struct CloseFile {
    void operator()(std::FILE* file) const { std::fclose(file); }
};

using FileHandle = std::unique_ptr<std::FILE, CloseFile>;

/// A regular file, which threads may read at once.
class File {
public:
    /// Throws InputError if it cannot be read.
    explicit File(std::filesystem::path path);
    /// An open file as long as it is now, which messages call `name`.
    File(std::filesystem::path name, FileHandle handle, std::filesystem::path location = {});

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    /// The path for a library to open. It differs from path() for the copy of a pipe.
    [[nodiscard]] const std::filesystem::path& location() const { return location_; }
    [[nodiscard]] std::uint64_t size() const { return size_; }

    void read(std::uint64_t offset, std::span<std::byte> bytes) const;
    /// Reads consecutive bytes into at most 1024 pieces, in one system call. Returns whether that filled them all.
    [[nodiscard]] bool try_scatter(std::uint64_t offset, std::span<const std::span<std::byte>> pieces) const;
    /// Up to `length` bytes, fewer at the end of the file.
    [[nodiscard]] std::string text(std::uint64_t offset, std::size_t length) const;

private:
    void read_directly(std::uint64_t offset, std::span<std::byte> bytes) const;

    std::filesystem::path path_;
    std::filesystem::path location_;
    FileHandle handle_;
    std::uint64_t size_ = 0;
};

/// For a `kind` of file that is always a whole recording. Throws InputError if there are several.
File only_file(std::vector<File> files, std::string_view kind);

/// The compression that a file's first bytes show, such as "gzip"; empty if they show none.
std::string_view compression_of(const File& file);

inline bool has_extension(const std::filesystem::path& path, std::string_view extension) {
    return lower_case(path.extension().string()) == extension;
}

/// The other file of a pair, whose extension may be in capitals too.
std::filesystem::path partner_of(const std::filesystem::path& path, std::string_view extension);

/// Whether the path exists; false also if that cannot be found out.
inline bool is_there(const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::exists(path, ignored);
}

/// The little-endian number at `offset`. Bytes beyond the end count as zeros.
template <typename T>
T number_at(std::string_view bytes, std::size_t offset) {
    T value{};
    if (offset < bytes.size())
        std::memcpy(&value, &bytes[offset], std::min(sizeof value, bytes.size() - offset));
    return value;
}

} // namespace ozma
