// The folder of saved samples. A file is named after its start, its best candidate's kind and its number of samples,
// such as 20240812T031502250Z-spike-1179648.sigmf-data. The oldest make room for new ones, and users may take files
// away at any time.
#pragma once

#include "pipeline/input/recording.hpp"
#include "pipeline/result/candidate.hpp"

#include <mutex>

namespace ozma::live {

/// Threads may share it.
class SampleStore {
public:
    SampleStore(std::filesystem::path folder, std::uint64_t budget_bytes);

    /// Returns the file to open. Throws InputError if the samples exceed the budget, and std::system_error.
    std::filesystem::path save(const Recording& samples, Kind kind);
    /// Removes the oldest until the rest take no more than this.
    void shrink_to(std::uint64_t bytes) const;

private:
    std::filesystem::path folder_;
    std::uint64_t budget_bytes_;
    std::mutex mutex_;
    std::uint64_t pending_bytes_ = 0; // of the files that are being written
};

} // namespace ozma::live
