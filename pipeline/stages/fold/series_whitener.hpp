// Transforms and whitens series, on a device where that is quicker.
//
// A padded series has 8 to 15 times a power of two of samples. The device transforms them as that many interleaved
// streams, joins the streams' bins, and measures the level in each window. The host makes the noise's spectrum of those
// levels, and the device applies its gains. The kernels are in kernels/pulse/whitening.cl.
#pragma once

#include "pipeline/compute/checker.hpp"
#include "pipeline/compute/devices.hpp"
#include "pipeline/stages/fold/whitening.hpp"

namespace ozma::dispersed {

struct WhitenedSeries {
    SeriesTransform transform;
    NoiseSpectrum noise; ///< that it had
};

/// Threads may share it. A device serves a few at a time, and the others wait.
class SeriesWhitener {
public:
    /// Works on the host.
    SeriesWhitener() = default;
    /// For series of up to `most_samples`, with their padding.
    SeriesWhitener(const Backend& backend, Checks checks, std::size_t most_samples);

    /// What it takes of the host's memory.
    static std::uint64_t host_bytes(const Backend& backend, std::size_t most_samples);

    /// Throws DeviceError or MismatchError.
    [[nodiscard]] WhitenedSeries whitened(PaddedSeries series) const;

private:
    class Workspace;
    struct OnDevice;

    std::shared_ptr<OnDevice> on_device_;
};

} // namespace ozma::dispersed
