// FFTW's real transforms in the caller's own array, for long series that threads transform one after another. Planning
// such a transform takes nearly as long as running it, and only one thread can plan at a time, so plans are kept.
#pragma once

#include <span>

namespace ozma {

/// `values` has an even number of samples and room for two more. They become the real and imaginary parts of the bins
/// from 0 to the Nyquist frequency.
void real_fft_in_place(std::span<float> values);

/// The way back, which multiplies the samples by their number.
void inverse_real_fft_in_place(std::span<float> values);

} // namespace ozma
