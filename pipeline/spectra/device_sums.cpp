#include "pipeline/spectra/device_sums.hpp"

#include "kernels/sources.hpp"
#include "pipeline/compute/buffers.hpp"

namespace ozma {

DeviceSums::DeviceSums(std::shared_ptr<fft::Device> device, std::size_t size, Checks checks)
    : device_(std::move(device)), size_(size), queue_(with_device_errors([&] { return device_->make_queue(); })),
      add_row_(with_device_errors(
          [&] { return cl::Kernel(device_->build(kernel_program(*device_, {}, {kernels::add_row})), "add_row"); })),
      checker_(checks) {}

DeviceSums::Row DeviceSums::new_row() {
    Spare spare;
    if (const std::lock_guard lock(mutex_); !spares_.empty()) {
        spare = std::move(spares_.front());
        spares_.erase(spares_.begin());
    }
    with_device_errors([&] {
        if (spare.buffer() == nullptr)
            spare.buffer = device_->make_buffer(size_ * sizeof(float));
        if (spare.free() != nullptr)
            fft::sleep_until(spare.free);
    });
    Row row;
    row.all_ = this;
    row.buffer_ = {new cl::Buffer(std::move(spare.buffer)), [self = shared_from_this()](cl::Buffer* dropped) {
                       const std::unique_ptr<cl::Buffer> buffer(dropped);
                       const std::lock_guard lock(self->mutex_);
                       self->spares_.push_back({std::move(*buffer), self->latest_addition_});
                   }};
    return row;
}

void DeviceSums::add(const cl::Buffer& sums, const cl::Buffer& terms) {
    constexpr std::uint64_t additions_per_check = 64;
    constexpr std::size_t checked_values = 16384;
    const std::size_t count = !checker_.is_due(additions_, additions_per_check) ? 0
                              : checker_.checks_all()                           ? size_
                                                                                : std::min(size_, checked_values);
    const std::size_t first = checker_.pick(size_ - count + 1);
    std::vector<float> expected = fetch(sums, first, count);
    std::ranges::transform(expected, fetch(terms, first, count), expected.begin(), std::plus{});

    with_device_errors([&] {
        fft::set_arguments(add_row_, 0, sums, terms, as_uint(size_));
        launch_along(queue_, add_row_, size_);
        const std::lock_guard lock(mutex_);
        latest_addition_ = fft::mark(queue_);
    });
    const std::vector<float> found = fetch(sums, first, count);
    for (std::size_t i = 0; i < count; ++i)
        if (std::isfinite(expected[i]) && !(std::abs(found[i] - expected[i]) <= 1e-6F * expected[i] + 1e-37F))
            throw_mismatch("the sum of a long row", found[i], expected[i]);
}

std::vector<float> DeviceSums::fetch(const cl::Buffer& row, std::size_t first, std::size_t count) const {
    std::vector<float> values(count);
    if (count > 0)
        with_device_errors([&] { read_back(queue_, row, first, std::span(values)); });
    return values;
}

} // namespace ozma
