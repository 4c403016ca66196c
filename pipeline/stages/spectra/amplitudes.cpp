#include "pipeline/stages/spectra/amplitudes.hpp"

#include "kernels/sources.hpp"
#include "pipeline/core/compiler.hpp"

#include <array>
#include <bit>
#include <numeric>

namespace ozma {
namespace {

constexpr std::size_t part_items = 64;

// By two of Newton's steps, which unlike std::sqrt() are vectorised.
[[gnu::always_inline]] inline float quick_root(float power) {
    const std::int32_t bits = std::max(std::bit_cast<std::int32_t>(power), 0);
    const auto positive = std::bit_cast<float>(bits);
    auto inverse = std::bit_cast<float>(0x5F3759DF - (bits >> 1));
    for (int step = 0; step < 2; ++step)
        inverse *= 1.5F - 0.5F * positive * inverse * inverse;
    return positive * inverse;
}

OZMA_VECTORIZED float mean_root(std::span<const float> powers) {
    std::array<float, 16> sums{};
    std::size_t first = 0;
    for (; first + sums.size() <= powers.size(); first += sums.size())
#pragma GCC unroll 1
        for (std::size_t i = 0; i < sums.size(); ++i)
            sums[i] += quick_root(powers[first + i]);
    for (std::size_t i = 0; first + i < powers.size(); ++i)
        sums[i] += quick_root(powers[first + i]);
    return std::reduce(sums.begin(), sums.end()) / static_cast<float>(powers.size());
}

} // namespace

void add_part_amplitudes(std::span<const float> spectrum, std::size_t parts, std::vector<float>& amplitudes) {
    for (std::size_t part = 0; part < parts; ++part)
        amplitudes.push_back(
            mean_root(spectrum.first((part + 1) * spectrum.size() / parts).subspan(part * spectrum.size() / parts)));
}

DeviceAmplitudes::DeviceAmplitudes(fft::Device& device, const fft::Queue& queue, std::size_t bins)
    : queue_(queue), bins_(bins) {
    fft::Definitions define;
    define.add("PART_ITEMS", part_items);
    kernel_ = {device.build(kernel_program(device, define, {kernels::amplitudes})), "part_amplitudes"};
}

void DeviceAmplitudes::start(std::size_t spectra, std::size_t parts) {
    parts_ = parts;
    enqueued_ = 0;
    amplitudes_.resize(spectra * parts);
    on_device_.with_room(queue_, amplitudes_.size());
}

void DeviceAmplitudes::enqueue(const cl::Buffer& spectra, const cl::Buffer& list, std::size_t count) {
    fft::set_arguments(kernel_, 0, spectra, list, as_uint(bins_), as_uint(parts_), as_uint(enqueued_),
                       on_device_.on_device());
    queue_.launch(kernel_, count * parts_ * part_items, part_items);
    enqueued_ += count;
}

std::span<const float> DeviceAmplitudes::finish() {
    fft::sleep_until_done(queue_);
    read_back(queue_, on_device_.on_device(), 0, std::span(amplitudes_));
    return amplitudes_;
}

} // namespace ozma
