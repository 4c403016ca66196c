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
    /// Copies are the same row. Its buffer serves another once they have all gone.
    class Row {
    public:
        [[nodiscard]] const cl::Buffer& buffer() const { return *buffer_; }
        /// Both must have been filled. One thread at a time may add to any of the rows.
        void add(const Row& terms) const { all_->add(buffer(), terms.buffer()); }
        /// With all that has been added to it. Any thread may call it.
        [[nodiscard]] std::vector<float> fetch() const { return all_->fetch(buffer(), 0, all_->size_); }

    private:
        friend DeviceSums;

        DeviceSums* all_ = nullptr; // which the buffer keeps alive
        std::shared_ptr<const cl::Buffer> buffer_;
    };

    /// A row has `size` floats.
    DeviceSums(std::shared_ptr<fft::Device> device, std::size_t size, Checks checks);

    /// A row to fill. Threads may call it at once.
    [[nodiscard]] Row new_row();

private:
    // A buffer that was dropped, and the end of what had been queued by then.
    struct Spare {
        cl::Buffer buffer;
        cl::Event free;
    };

    void add(const cl::Buffer& sums, const cl::Buffer& terms);
    [[nodiscard]] std::vector<float> fetch(const cl::Buffer& row, std::size_t first, std::size_t count) const;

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
