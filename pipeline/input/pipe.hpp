// Standard input and named pipes. They are copied to a nameless file first: thresholds depend on a recording's length,
// and a search whose device fails has to start again.
#pragma once

#include "pipeline/input/file.hpp"

#include <functional>
#include <optional>

namespace ozma {

struct PipeSettings {
    std::filesystem::path folder{};   ///< for the copy; $TMPDIR comes first, and /var/tmp last
    std::optional<double> enough_s{}; ///< later samples are not needed
    std::function<void(const std::string&)> notice = [](const std::string&) {};
};

/// Whether `path` is "-" or a named pipe.
bool is_pipe(const std::filesystem::path& path);

class PipeCopy {
public:
    /// Throws InputError.
    PipeCopy(const std::filesystem::path& path, const PipeSettings& settings);

    /// Reads on until the copy has `bytes`, or the pipe ends. Gives the copy as it then is.
    File up_to(std::uint64_t bytes);

private:
    std::filesystem::path name_;
    std::filesystem::path folder_;
    FileHandle pipe_;
    FileHandle copy_; // null if standard input is a file
    std::uint64_t bytes_ = 0;
};

} // namespace ozma
