#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

/// A part of a file.
struct Extent {
    std::size_t file = 0;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
};

/// Says that the last `bytes` of a file are only part of a record, such as a frame.
std::string cut_warning(const File& file, std::string_view record_name, std::uint64_t bytes);

/// Parts of files, read end to end as one run of bytes. It starts empty.
class FileSequence {
public:
    explicit FileSequence(std::vector<File> files) : files_(std::move(files)) {}

    [[nodiscard]] std::span<const File> files() const { return files_; }
    [[nodiscard]] const std::filesystem::path& path() const { return files_.front().path(); }
    [[nodiscard]] std::uint64_t size() const { return size_; }
    /// Where each extent lies in the sequence.
    [[nodiscard]] std::span<const std::uint64_t> starts() const { return starts_; }

    void append(const Extent& extent);
    /// Appends the whole records in `extent`. If it ends within one, a warning says so and calls it `record_name`.
    void append_records(Extent extent, std::size_t record_bytes, std::string_view record_name,
                        std::vector<std::string>& warnings);
    /// Leaves room for data that were lost.
    void append_gap(std::uint64_t bytes) { size_ += bytes; }

    /// Fills `bytes`, except for the gaps that it returns.
    std::vector<Gap> read(std::uint64_t offset, std::span<std::byte> bytes) const;
    /// As File::try_scatter(), for `bytes` in all. It fails where they are not all in one extent.
    [[nodiscard]] bool try_scatter(std::uint64_t offset, std::uint64_t bytes,
                                   std::span<const std::span<std::byte>> pieces) const;

private:
    std::vector<File> files_;
    std::vector<Extent> extents_;
    std::vector<std::uint64_t> starts_;
    std::uint64_t size_ = 0;
};

} // namespace ozma
