// Runs the FFA at many whole periods of a series, on the host or on a device that the host checks. Both add integers,
// so they find the very same peaks.
#pragma once

#include "pipeline/compute/checker.hpp"
#include "pipeline/compute/devices.hpp"
#include "pipeline/stages/fold/ffa.hpp"

#include <functional>
#include <memory>

namespace ozma::dispersed {

class DeviceFolder;

/// Threads may share it.
class FoldPeakFinder {
public:
    using Take = std::function<void(std::size_t period, std::span<const FoldPeak>)>;

    /// For series of up to `bins` bins, and periods of up to `longest_period`. If the device has no room for such a
    /// series, the host folds.
    FoldPeakFinder(const Backend& backend, Checks checks, std::size_t bins, std::size_t longest_period);
    FoldPeakFinder(const FoldPeakFinder&) = delete;
    FoldPeakFinder& operator=(const FoldPeakFinder&) = delete;
    ~FoldPeakFinder();

    /// Hands `take` what FastFolder::peaks() gives for each search, in order. Throws MismatchError or DeviceError.
    void find(std::span<const std::int32_t> sums, std::span<const FoldBoxcar> boxcars,
              std::vector<PeriodSearch> searches, const Take& take);

private:
    std::unique_ptr<DeviceFolder> device_;
    Checker checker_;
    Checker::Calls calls_{0};
};

} // namespace ozma::dispersed
