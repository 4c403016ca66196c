// Opening the input, as every command that reads one does.
#pragma once

#include "config/job.hpp"
#include "pipeline/input/formats.hpp"
#include "pipeline/storage/interrupts.hpp"

#include <deque>

namespace ozma {

/// A command's recording. The copy of a pipe is removed with it, unless the command fails or is interrupted: the copy
/// is then the only one of those data, so it is kept and named.
class Input {
public:
    /// Throws InputError if the command would refuse this recording, which has no samples to read.
    using Check = std::function<void(const Recording&)>;

    /// `folder` takes temporary files. Before a pipe is read, `check` is tried on recordings that start as it does.
    /// Keeps a reference to the observer.
    Input(const JobSettings& job, const std::filesystem::path& folder, const Observer& observer,
          const Check& check = {});

    [[nodiscard]] Recording& recording() const { return *recording_; }

private:
    class Copy {
    public:
        Copy(std::string name, std::filesystem::path path, const Observer& observer);
        Copy(const Copy&) = delete;
        Copy& operator=(const Copy&) = delete;
        ~Copy();

    private:
        void keep() const;

        std::string name_;
        std::filesystem::path path_;
        const Observer& observer_;
        OnInterrupt on_interrupt_;
    };

    std::deque<Copy> copies_;
    std::unique_ptr<Recording> recording_;
};

void report_opening(const RecordingInfo& info, const Observer& observer);

} // namespace ozma
