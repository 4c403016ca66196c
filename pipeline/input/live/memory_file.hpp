#pragma once

#include "pipeline/input/live/descriptor.hpp"
#include "pipeline/input/records.hpp"

namespace ozma {

/// A piece of a stream as a file in memory, so that the readers of files can read it. Throws std::system_error.
class MemoryFile {
public:
    /// Messages call it `name`.
    explicit MemoryFile(std::filesystem::path name);

    /// Replaces all that it holds.
    void assign(std::span<const std::byte> bytes);
    /// A reader that has the file open sees the new bytes.
    void write_at(std::uint64_t offset, std::span<const std::byte> bytes);
    void resize(std::uint64_t bytes);

    [[nodiscard]] File file() const;
    /// As open_files().
    [[nodiscard]] std::unique_ptr<Recording> open(const InputSettings& settings) const;

private:
    void require(bool holds) const;

    std::filesystem::path name_;
    Descriptor descriptor_;
};

} // namespace ozma
