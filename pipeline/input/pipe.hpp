// Standard input and named pipes. They are copied to a file first: thresholds depend on a recording's length, and a
// search whose device fails has to start again.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

#include <chrono>
#include <functional>

namespace ozma {

struct PipeSettings {
    std::optional<double> enough_s{}; ///< later samples are not needed
    /// Called when a pipe's copy has been created and is still empty. The caller must then remove that file.
    std::function<void(const std::string& name, const std::filesystem::path& copy)> began = [](auto&, auto&) {};
    /// Called with what the pipe's start shows, which is everything but the length. Throw InputError to refuse the
    /// pipe.
    std::function<void(const RecordingInfo&)> check = [](const RecordingInfo&) {};
    /// Once this is true, the pipe ends with what has arrived.
    std::function<bool()> is_stopped = [] { return false; };
};

/// Whether `path` is "-" or a named pipe.
bool is_pipe(const std::filesystem::path& path);

class PipeCopy {
public:
    /// The copy goes into scratch_folder(`folder`). It keeps a reference to the settings. Throws InputError.
    PipeCopy(const std::filesystem::path& path, const std::filesystem::path& folder, const PipeSettings& settings);

    /// Reads on until the copy has `bytes`, or the pipe ends. Gives the copy as it then is.
    File up_to(std::uint64_t bytes);
    [[nodiscard]] bool has_ended() const { return ended_; }
    /// For a pipe that is refused at its start.
    void discard() const;

private:
    [[nodiscard]] bool wait_for_bytes();

    const PipeSettings& settings_;
    std::filesystem::path name_;
    std::filesystem::path location_ = "/dev/stdin";
    FileHandle pipe_;
    FileHandle copy_; // null if standard input is a file
    std::uint64_t bytes_ = 0;
    bool ended_ = false;
    std::optional<std::chrono::steady_clock::time_point> deadline_;
};

} // namespace ozma
