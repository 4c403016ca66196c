// The libraries that Ozma is timed against. Each is built only where it is installed.
#pragma once

#include "pipeline/diagnostics/speed.hpp"

namespace ozma::bench {

/// Complex float to complex float, out of place.
Speed time_cufft(std::size_t size, std::size_t frames);
Speed time_vkfft(fft::Device& device, std::size_t size, std::size_t frames);
Speed time_clfft(fft::Device& device, std::size_t size, std::size_t frames);

/// +-1 bits to each spectrum's peak: a kernel that unpacks, cuFFT in place, and a kernel that finds the peaks.
/// It keeps no sums and has no baseline, so it does less than Ozma's kernel.
Speed time_cufft_chain(std::size_t size, std::size_t frames);

} // namespace ozma::bench
