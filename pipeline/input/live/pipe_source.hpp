// A recording that comes through a pipe. The reader of its format opens the start as a file in memory, and so describes
// the stream as it would the file.
#pragma once

#include "pipeline/core/error.hpp"
#include "pipeline/input/live/memory_file.hpp"
#include "pipeline/input/live/pipe_bytes.hpp"
#include "pipeline/input/live/reception.hpp"

namespace ozma {

/// A pipe whose start is being looked at.
class PipeOpening {
public:
    /// Thrown by whatever waits.
    struct Stopped {};

    explicit PipeOpening(const SourceRequest& request);

    /// Waits until it holds so many bytes, or the pipe ends.
    void wait_for(std::uint64_t bytes);
    /// Waits until it holds enough after `offset` to show the samples' encoding, or has all that a slow source gives
    /// in a moment.
    void gather(std::uint64_t offset);
    /// Calls `parse()` with ever more bytes in `start`, until it throws no InputError or more bytes cannot help.
    template <typename Parse>
    auto parse_start(Parse parse) {
        for (;; wait_for(pipe.held().size() + 1))
            try {
                copy_start();
                return parse();
            } catch (const InputError&) {
                if (has_shown_all())
                    throw;
            }
    }
    /// Puts all that the pipe holds into `start`.
    void copy_start();
    /// Fills in what every pipe's source has, from the recording that its start makes.
    void describe(LiveSource& source, const Recording& recording) const;

    PipeBytes pipe;
    MemoryFile start;
    InputSettings settings;

private:
    void read_more();
    [[nodiscard]] bool has_shown_all() const;

    const std::function<bool()>& is_stopped_;
    std::size_t copied_bytes_ = 0;
};

// Each takes the pipe from the opening.

/// Headerless samples, WAV, DADA, .fil and .tim.
std::unique_ptr<LiveSource> open_record_pipe(PipeOpening& opening, Format format);
std::unique_ptr<LiveSource> open_guppi_pipe(PipeOpening& opening);
/// VDIF and Mark5B.
std::unique_ptr<LiveSource> open_frame_pipe(PipeOpening& opening);

} // namespace ozma
