#pragma once

#include "pipeline/compute/buffers.hpp"

#include <optional>

namespace ozma::dispersed {

/// A short list on a device that changes from one launch to the next. Its versions lie one after another in pinned
/// memory, so unlike a ListBuffer it waits for its queue only once that memory is used up. It must keep to one queue.
template <typename T>
class StagedList {
public:
    const cl::Buffer& send(const fft::Queue& queue, std::span<const T> values) {
        if (values.empty() || std::ranges::equal(std::as_bytes(values), std::as_bytes(sent_)))
            return on_device();
        if (!staging_ || staging_->on_host().size() < fewest_versions * values.size()) {
            staging_.emplace(*queue.device(), queue,
                             std::max(fewest_versions * values.size(), usual_bytes / sizeof(T)));
            free_ = staging_->on_host();
        } else if (free_.size() < values.size()) {
            fft::sleep_until_done(queue);
            free_ = staging_->on_host();
        }
        sent_ = free_.first(values.size());
        free_ = free_.subspan(values.size());
        std::ranges::copy(values, sent_.begin());
        queue.upload(on_device(), 0, sent_.size_bytes(), sent_.data(), false);
        return on_device();
    }

    [[nodiscard]] const cl::Buffer& on_device() const { return staging_ ? staging_->on_device() : none_; }

private:
    static constexpr std::size_t fewest_versions = 4;
    static constexpr std::size_t usual_bytes = 256 << 10;

    std::optional<TwinBuffer<T>> staging_;
    cl::Buffer none_;
    std::span<T> sent_;
    std::span<T> free_;
};

} // namespace ozma::dispersed
