#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/storage/interrupts.hpp"

#include <deque>
#include <optional>

namespace ozma {

/// Keeps other runs from writing to an output while this one works towards it, by a lock on a hidden file. The system
/// releases the lock however the program ends. Where a file system has no locks, only FileStamp guards the output.
class OutputClaim {
public:
    enum class Kind : std::uint8_t { file, folder };

    /// A folder is made, and is removed again if it stays empty. Throws InputError if another run has the output. One
    /// that cannot be written is left for the writer to report.
    OutputClaim(const std::filesystem::path& output, Kind kind);
    OutputClaim(const OutputClaim&) = delete;
    OutputClaim& operator=(const OutputClaim&) = delete;
    ~OutputClaim();

private:
    void make_folders(const std::filesystem::path& path);

    std::deque<Leftover> new_folders_; // from the outermost
    FileHandle lock_;
    std::optional<Leftover> lock_file_;
};

} // namespace ozma
