#include "pipeline/stages/dm_plan/packed_voltages.hpp"

#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/sample_buffer.hpp"

namespace ozma::dispersed {

void StreamReader::open(const PackedVoltages& voltages, std::size_t stream, IndexRange samples) {
    value_step_ = voltages.value_step;
    first_sample_ = samples.first;
    first_value_ = voltages.streams[stream].first_value + samples.first * values_per_sample_ * value_step_;
    bytes_ = voltages.on_host;
    if (!bytes_.empty())
        return;
    constexpr std::size_t aligned_values = 32; // the unpacker reads whole words
    const std::size_t skipped = first_value_ / aligned_values * aligned_values;
    first_value_ -= skipped;
    const std::size_t values = first_value_ + (samples.size() * values_per_sample_ - 1) * value_step_ + 1;
    fetched_.resize(format_.bytes(values + aligned_values));
    with_device_errors([&] {
        read_back(voltages.buffer->queue(), voltages.buffer->on_device(), format_.bytes(skipped),
                  std::span(fetched_).first(format_.bytes(values)));
    });
    bytes_ = fetched_;
}

void StreamReader::unpack(std::size_t first, std::span<float> parts) const {
    unpacker_.unpack(bytes_, first_value_ + (first - first_sample_) * values_per_sample_ * value_step_, value_step_,
                     parts);
}

} // namespace ozma::dispersed
