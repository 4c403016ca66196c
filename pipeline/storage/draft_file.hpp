#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/storage/interrupts.hpp"

#include <array>

namespace ozma {

/// Which file has a name now, so that another's taking its place can be noticed.
class FileStamp {
public:
    explicit FileStamp(std::filesystem::path path);

    /// Throws InputError if a file is there that was not.
    void check_no_newcomer() const;

private:
    std::filesystem::path path_;
    std::array<std::int64_t, 3> stamp_{}; // inode and time of writing; zeros if there is no file
};

/// A file that takes its name only once it is complete and on disk. A draft that is not published is removed: at
/// once or, if the program is killed outright, by the next draft of the same name.
class DraftFile {
public:
    /// Looking for dead drafts takes as long as listing the folder, so a writer of many files does it once, beforehand.
    enum class DeadDrafts : std::uint8_t { remove, are_gone };

    /// Throws std::system_error, as does everything that writes.
    explicit DraftFile(std::filesystem::path path, DeadDrafts dead_drafts = DeadDrafts::remove);

    /// For a library that has to write the start of the file itself.
    [[nodiscard]] const std::filesystem::path& draft_path() const { return draft_.path(); }

    /// Writes on from the end of the last write().
    void write(std::span<const std::byte> bytes);
    void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
    /// Threads may call it at once.
    void write_at(std::uint64_t offset, std::span<const std::byte> bytes) const;
    /// Lengthens the file with zeros, and claims the room now where the file system can.
    void reserve(std::uint64_t bytes) const;

    /// Brings the draft to disk. After this, publish() does not run out of room.
    void finish();
    /// Throws InputError rather than replace what another program has put there since the draft began.
    void publish();

private:
    [[noreturn]] void fail() const;

    std::filesystem::path path_;
    FileStamp earlier_;
    Leftover draft_;
    FileHandle file_;
    std::uint64_t written_ = 0;
};

/// Removes what killed processes left in a folder, of the drafts whose files' names start so.
void remove_dead_drafts(const std::filesystem::path& folder, std::string_view name_start);

/// Throws InputError unless `path` can take a new file: one that is none of `inputs`, and replaces another only with
/// `overwrite`.
void check_output_file(const std::filesystem::path& path, bool overwrite,
                       std::span<const std::filesystem::path> inputs = {});

/// Throws InputError if `output` is one of `inputs`, by whatever name.
void check_is_no_input(const std::filesystem::path& output, std::span<const std::filesystem::path> inputs);

} // namespace ozma
