#pragma once

#include "pipeline/compute/checker.hpp"
#include "pipeline/compute/launch.hpp"

#include <span>

namespace ozma {

/// Rows that stay on a device while the sums of several tiles are added up. Its calls throw DeviceError.
///
/// Sampled checks have the host repeat a part of the first addition, and of every 64th.
class DeviceSums : public std::enable_shared_from_this<DeviceSums> {
public:
    /// Its buffer serves another once it is dropped.
    using Row = std::shared_ptr<const cl::Buffer>;

    /// A row has `size` floats.
    DeviceSums(std::shared_ptr<fft::Device> device, std::size_t size, Checks checks);

    /// A row to fill. Threads may call it at once.
    [[nodiscard]] Row new_row();
    /// Both must have been filled. One thread at a time may call it.
    void add(const Row& sums, const Row& terms);
    /// With all that has been added to it. Any thread may call it.
    [[nodiscard]] std::vector<float> fetch(const Row& row) const { return fetch(row, 0, size_); }

private:
    // A buffer that was dropped, and the end of what had been queued by then.
    struct Spare {
        cl::Buffer buffer;
        cl::Event free;
    };

    [[nodiscard]] std::vector<float> fetch(const Row& row, std::size_t first, std::size_t count) const;

    std::shared_ptr<fft::Device> device_;
    std::size_t size_;
    fft::Queue queue_;
    cl::Kernel add_row_;
    Checker checker_;
    Checker::Calls additions_ = 0;
    std::mutex mutex_; // for the rest
    cl::Event latest_addition_;
    std::vector<Spare> spares_;
};

} // namespace ozma
