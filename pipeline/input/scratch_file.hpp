#pragma once

#include "pipeline/input/file.hpp"

#include <optional>
#include <vector>

namespace ozma {

/// Where large temporary data go: $TMPDIR, or else `near`, or else /var/tmp.
std::filesystem::path scratch_folder(const std::filesystem::path& near);

/// A file without a name, so that it goes however the program ends. Null if the folder cannot have one.
FileHandle open_nameless(const std::filesystem::path& folder);

/// A nameless file of zeros, whose parts threads may read and write at once. The system lets only one thread at a time
/// write to a file, fill it or free it, so a large one is dealt out in stripes to several.
class ScratchFile {
public:
    /// Whether such a file fits in the folder, and leaves most of the room there.
    static bool has_room(const std::filesystem::path& folder, std::uint64_t bytes);
    /// Empty unless it does.
    static std::optional<ScratchFile> with_room(const std::filesystem::path& folder, std::uint64_t bytes);

    /// An empty one, which grows as it is written to. Throws std::runtime_error if the folder cannot have one.
    explicit ScratchFile(const std::filesystem::path& folder);
    ScratchFile(ScratchFile&&) = default;
    ScratchFile& operator=(ScratchFile&&) = default;
    ~ScratchFile();

    void read(std::uint64_t offset, std::span<std::byte> bytes) const;
    void write(std::uint64_t offset, std::span<const std::byte> bytes) const;

private:
    ScratchFile(std::filesystem::path folder, std::vector<FileHandle> handles)
        : folder_(std::move(folder)), handles_(std::move(handles)) {}

    /// `call` is pread or pwrite.
    template <typename Byte, typename Call>
    void transfer(std::uint64_t offset, std::span<Byte> bytes, Call call) const;
    void check(std::int64_t done, std::size_t wanted) const;

    std::filesystem::path folder_;
    std::vector<FileHandle> handles_;
};

} // namespace ozma
