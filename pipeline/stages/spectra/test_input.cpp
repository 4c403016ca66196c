#include "pipeline/stages/spectra/test_input.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

namespace ozma {

void fill_with_random_samples(const fft::SampleFormat& format, std::span<std::byte> bytes) {
    std::mt19937 random;
    for (std::size_t at = 0; at < bytes.size(); at += 4) {
        const auto word = static_cast<std::int32_t>(random());
        const float value = static_cast<float>(word) * 0x1p-31F;
        if (format.bits == 32)
            std::memcpy(&bytes[at], &value, 4);
        else
            std::memcpy(&bytes[at], &word, std::min<std::size_t>(4, bytes.size() - at));
    }
}

std::vector<std::byte> random_frames(const fft::Transform& transform, std::size_t frames) {
    std::vector<std::byte> samples(transform.input_bytes(frames) * (transform.input.apart ? 2 : 1));
    fill_with_random_samples(transform.format, samples);
    return samples;
}

TestRequest::TestRequest(const SpectraSpec& spec, SampleBuffer& buffer)
    : frames_(spec.buffer_frames), weights_(spec.row_size()) {
    std::iota(frames_.rbegin(), frames_.rend(), 0);
    std::ranges::generate(weights_,
                          [random = std::minstd_rand()]() mutable { return static_cast<float>(random() % 7 + 1); });
    fill_with_random_samples(spec.transform.format, buffer.on_host());
    buffer.mark_filled(buffer.on_host().size());
}

} // namespace ozma
