#include "pipeline/stages/fold/fold_peaks.hpp"

#include "pipeline/compute/launch.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/fold/device_ffa.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace ozma::dispersed {
namespace {

void compare_peaks(std::span<const FoldPeak> device, std::span<const FoldPeak> host) {
    if (device.size() != host.size())
        throw_mismatch("the number of a fold's peaks", to_double(device.size()), to_double(host.size()));
    if (const auto [found, expected] = std::mismatch(device.begin(), device.end(), host.begin()); found != device.end())
        throw MismatchError(fmt::format(
            "a fold's boxcar {} has the sum {} in profile {}, where the host's boxcar {} has {} in profile {}",
            found->boxcar, found->sum, found->shift, expected->boxcar, expected->sum, expected->shift));
}

} // namespace

FoldPeakFinder::FoldPeakFinder(const Backend& backend, Checks checks, std::size_t bins, std::size_t longest_period)
    : checker_(checks) {
    with_device_errors([&] {
        if (backend.device && DeviceFolder::has_room(*backend.device, bins, longest_period))
            device_ = std::make_unique<DeviceFolder>(backend.device, bins, longest_period);
    });
}

FoldPeakFinder::~FoldPeakFinder() = default;

// Most periods have no peak, and a device that found nothing at all would agree with the host on those. So one period
// of a checked call is searched without thresholds, which are applied afterwards.
void FoldPeakFinder::find(std::span<const std::int32_t> sums, std::span<const FoldBoxcar> boxcars,
                          std::vector<PeriodSearch> searches, const Take& take) {
    constexpr std::uint64_t check_interval = 16;
    const Timed timed("folding: FFA");
    FastFolder host;
    if (!device_ || searches.empty()) {
        for (const PeriodSearch& search : searches)
            take(search.period, host.peaks(sums, boxcars, search));
        return;
    }
    std::size_t bare = searches.size();
    std::vector<std::int32_t> least_sums;
    if (checker_.checks_all() || checker_.is_due_at_random(calls_, check_interval)) {
        bare = checker_.pick(searches.size());
        least_sums = searches[bare].least_sums;
        std::ranges::fill(searches[bare].least_sums, std::numeric_limits<std::int32_t>::min());
    }
    for (std::size_t index = 0; index < searches.size();)
        for (std::vector<FoldPeak>& peaks :
             with_device_errors([&] { return device_->peaks(sums, boxcars, std::span(searches).subspan(index)); })) {
            if (index == bare || checker_.checks_all()) {
                const Timed checking("checks");
                compare_peaks(peaks, host.peaks(sums, boxcars, searches[index]));
            }
            if (index == bare)
                std::erase_if(peaks, [&](const FoldPeak& peak) { return peak.sum < least_sums[peak.boxcar]; });
            take(searches[index++].period, peaks);
        }
}

} // namespace ozma::dispersed
