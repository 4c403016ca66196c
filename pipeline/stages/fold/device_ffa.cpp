#include "pipeline/stages/fold/device_ffa.hpp"

#include "kernels/sources.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/device_traits.hpp"

#include <algorithm>
#include <bit>

namespace ozma::dispersed {
namespace {

constexpr std::size_t fold_group_rows = 32;
constexpr std::size_t fold_pass_levels = 3;

// The kernels' Period.
struct DevicePeriod {
    cl_uint bins;
    cl_uint turns;
    cl_uint first_shift;
    cl_uint end_shift;
    cl_uint first_width;
    cl_uint widths;
    cl_float bin_turns;
};

struct DevicePeak {
    cl_uint place;
    cl_int sum;
};

// How many workspaces there are, and how many values each of their two buffers of rows has for a batch.
struct FoldRoom {
    std::size_t workspaces = 1;
    std::size_t batch_values = 0;
};

// Folding keeps to a quarter of a card, unless one period needs more. A batch of 2^24 values fills the largest card,
// and a few workspaces let one's transfers overlap another's kernels. A device in the host's memory gets little.
FoldRoom fold_room(const fft::Device& device, std::size_t bins) {
    constexpr std::size_t most_workspaces = 4;
    constexpr std::size_t card_values = std::size_t{1} << 24;
    constexpr std::size_t shared_values = std::size_t{1} << 20;
    constexpr std::size_t most_periods = 128; // as many as a range has by default
    const std::size_t values = device.memory_bytes() / 4 / sizeof(cl_int);
    const std::size_t wanted = std::min({device.has_own_memory() ? card_values : shared_values, most_periods * bins,
                                         values / most_workspaces / 3, device.max_buffer_bytes() / 2 / sizeof(cl_int)});
    const std::size_t batch = std::max(wanted, bins);
    return {device.has_own_memory() ? std::clamp<std::size_t>(values / (2 * batch + bins), 1, most_workspaces) : 1,
            batch};
}

// A device that is wrong must not make the host read beyond a list.
std::vector<std::vector<FoldPeak>> sorted_peaks(std::vector<DevicePeak> found, std::size_t pitch,
                                                std::span<const PeriodSearch> searches) {
    std::ranges::sort(found, {}, &DevicePeak::place);
    std::vector<std::vector<FoldPeak>> peaks(searches.size());
    for (const DevicePeak& peak : found) {
        const std::size_t index = std::min(peak.place / pitch, searches.size() - 1);
        const PeriodSearch& search = searches[index];
        const std::size_t shift = (peak.place - index * pitch) / search.period;
        const std::size_t boxcar = (peak.place - index * pitch) % search.period;
        if (shift < search.shifts.first || shift >= search.shifts.end || boxcar >= search.least_sums.size())
            throw MismatchError("a fold has a peak where none was looked for");
        peaks[index].push_back({as_uint(shift), as_uint(boxcar), peak.sum});
    }
    return peaks;
}

} // namespace

// A queue, with the kernels and buffers of one batch.
class DeviceFolder::Workspace {
public:
    Workspace(const fft::Device& device, const cl::Program& program, std::size_t bins, std::size_t batch_values,
              std::size_t zeros)
        : queue_(device.make_queue()), level_(program, "level_turns"), join_(program, "join_turns"),
          find_(program, "find_fold_peaks"), batch_values_(batch_values), zeros_(zeros),
          sums_(device.make_buffer((bins + 1) * sizeof(cl_int))), peak_count_(device, queue_, 1) {
        const std::vector<cl_int> row(zeros);
        for (cl::Buffer* rows : {&rows_, &spare_}) {
            *rows = device.make_buffer((zeros + batch_values) * sizeof(cl_int));
            queue_.upload(*rows, 0, zeros * sizeof(cl_int), row.data(), true);
        }
    }

    std::vector<std::vector<FoldPeak>> peaks(std::span<const std::int32_t> sums, std::span<const FoldBoxcar> boxcars,
                                             std::span<const PeriodSearch> searches) {
        const std::size_t pitch = sums.size() - 1;
        searches =
            searches.first(fft::divide_up(searches.size(), fft::divide_up(searches.size(), batch_values_ / pitch)));
        const std::size_t turns = pitch / std::ranges::min(searches, {}, &PeriodSearch::period).period;
        const auto launch = [&](cl::Kernel& kernel, const auto&... arguments) {
            fft::set_arguments(kernel, 0, periods_.on_device(), as_uint(zeros_), as_uint(pitch), arguments...);
            launch_groups(queue_, kernel, fft::divide_up(turns, fold_group_rows), searches.size());
        };
        send(sums, boxcars, searches);
        launch(level_, sums_, rows_);
        for (std::size_t pass = fft::divide_up(std::bit_width(turns - 1), fold_pass_levels); pass-- > 0;) {
            launch(join_, as_uint(pass * fold_pass_levels), rows_, spare_);
            std::swap(rows_, spare_);
        }
        launch(find_, rows_, boxcars_.on_device(), least_sums_.on_device(), peak_count_.on_device(), spare_);
        return sorted_peaks(fetch_peaks(), pitch, searches);
    }

private:
    void send(std::span<const std::int32_t> sums, std::span<const FoldBoxcar> boxcars,
              std::span<const PeriodSearch> searches) {
        std::vector<DevicePeriod> periods;
        std::vector<cl_int> least_sums{0}; // so that there is a buffer
        for (const PeriodSearch& search : searches) {
            periods.push_back({as_uint(search.period), as_uint((sums.size() - 1) / search.period),
                               as_uint(search.shifts.first), as_uint(search.shifts.end), as_uint(least_sums.size()),
                               as_uint(search.least_sums.size()), 1 / static_cast<float>(search.period)});
            least_sums.insert(least_sums.end(), search.least_sums.begin(), search.least_sums.end());
        }
        periods_.send(queue_, std::move(periods));
        least_sums_.send(queue_, std::move(least_sums));
        boxcars_.send(queue_, {boxcars.begin(), boxcars.end()});
        queue_.upload(sums_, 0, sums.size_bytes(), sums.data(), true);
        peak_count_.on_host()[0] = 0;
        peak_count_.upload(1);
    }

    std::vector<DevicePeak> fetch_peaks() {
        const std::span<const cl_uint> count = peak_count_.download(1);
        sleep_until_idle(queue_);
        if (count[0] > batch_values_ / 2)
            throw MismatchError("a fold has more peaks than boxcars");
        std::vector<DevicePeak> found(count[0]);
        if (!found.empty())
            queue_.download(spare_, zeros_ * sizeof(cl_int), found.size() * sizeof(DevicePeak), found.data(), true);
        return found;
    }

    fft::Queue queue_;
    cl::Kernel level_;
    cl::Kernel join_;
    cl::Kernel find_;
    std::size_t batch_values_;
    std::size_t zeros_;
    cl::Buffer sums_;  // [bin + 1]
    cl::Buffer rows_;  // the zeros, then [period][turn][bin]
    cl::Buffer spare_; // the same, or the peaks
    ListBuffer<DevicePeriod> periods_;
    ListBuffer<cl_int> least_sums_;
    ListBuffer<FoldBoxcar> boxcars_;
    TwinBuffer<cl_uint> peak_count_;
};

DeviceFolder::DeviceFolder(std::shared_ptr<fft::Device> device, std::size_t bins, std::size_t longest_period)
    : device_(std::move(device)) {
    fft::Definitions define;
    define.add("GROUP", plain_group_items(*device_));
    define.add("TEAM", fft::crew_items);
    define.add("ROWS", fold_group_rows);
    define.add("LEVELS", fold_pass_levels);
    const cl::Program program = device_->build(kernel_program(*device_, define, {kernels::fast_folds}));
    const FoldRoom room = fold_room(*device_, bins);
    workspaces_.emplace(room.workspaces, "folding: waiting for the device", [=, this] {
        return std::make_unique<Workspace>(*device_, program, bins, room.batch_values, longest_period);
    });
}

DeviceFolder::~DeviceFolder() = default;

// One period may take three buffers of the series' size, in up to half of the device. Places are 32 bits wide.
bool DeviceFolder::has_room(const fft::Device& device, std::size_t bins, std::size_t longest_period) {
    const std::size_t values = fold_room(device, bins).batch_values + longest_period;
    return values < (std::size_t{1} << 31) && values * sizeof(cl_int) <= device.max_buffer_bytes() &&
           3 * values * sizeof(cl_int) <= device.memory_bytes() / 2;
}

std::uint64_t DeviceFolder::host_bytes(const fft::Device& device, std::size_t bins) {
    return device.has_own_memory() ? 0 : (2 * fold_room(device, bins).batch_values + bins) * sizeof(cl_int);
}

std::vector<std::vector<FoldPeak>> DeviceFolder::peaks(std::span<const std::int32_t> sums,
                                                       std::span<const FoldBoxcar> boxcars,
                                                       std::span<const PeriodSearch> searches) {
    std::vector<std::vector<FoldPeak>> found;
    workspaces_->lend([&](Workspace& workspace) { found = workspace.peaks(sums, boxcars, searches); });
    return found;
}

} // namespace ozma::dispersed
