// The libraries that Ozma is timed against. Each is built only where it is installed.
#pragma once

#include "pipeline/diagnostics/speed.hpp"

namespace ozma::bench {

/// Floats to complex floats, out of place. Only cuFFT is also given real ones.
Speed time_cufft(const Frames& frames);
Speed time_vkfft(const DeviceBatch& batch);
Speed time_clfft(const DeviceBatch& batch);

/// How a step of one's own is attached to cuFFT.
enum class Step : std::uint8_t { none, kernel, callback };

/// Unpacks +-1 bits, transforms them in or out of place, whichever is faster, and finds each spectrum's peak unless
/// that step is `none`. The peaks have no baseline and there are no sums, so this does less than Ozma's kernel.
/// Empty if this cuFFT has no link-time callbacks and one is asked for.
std::optional<Speed> time_cufft_chain(const Frames& frames, Step unpacking, Step peaks);

/// 32768 floats or +-1 bits in one kernel, to spectra or to peaks as in time_cufft_chain(): a time for each of
/// cufftdx_kernels(). Empty unless the card is a Hopper.
std::vector<Speed> time_cufftdx(const Frames& frames, bool to_peaks);

/// A filter kernel, cuFFT and a kernel for ten doubling boxcars that do not slide, for one spectrum at many DMs.
/// The boxcars read the `kept` ticks of each frame, a multiple of 512.
Speed time_cufft_trials(const Frames& frames, std::size_t kept);

/// All that the device does in a search of one-bit samples from DM -834 to 834, for each sample and DM. FFTW checks it.
double ozma_trial_seconds(fft::Device& device, std::optional<double> dm_step);

/// A kernel that multiplies each frame by one chirp, cuFFT, and a kernel that stores the middle `kept` powers as bytes.
Speed time_cufft_templates(const Frames& frames, std::size_t kept);

struct TemplateSpeed {
    double seconds = 0; ///< for one block of a spectrum and one template
    std::size_t block = 0;
    std::size_t kept = 0;
};

/// All that the device does in the acceleration search of one series, with the wait for its hits. FFTW checks it.
TemplateSpeed time_ozma_templates(fft::Device& device, std::size_t harmonics);

} // namespace ozma::bench
