// All that conditioning takes from each sample of voltages: sums of short power spectra. A device makes them if the
// search has one, and the host then repeats some.
#pragma once

#include "pipeline/compute/checker.hpp"
#include "pipeline/compute/devices.hpp"
#include "pipeline/stages/dm_plan/packed_voltages.hpp"

namespace ozma::dispersed {

/// How a stream is cut into segments, and how their spectra are summed.
struct MeterShape {
    std::size_t segment_samples = run_samples;
    std::size_t bins = 1;          ///< of a segment: as many as it has samples, or 1 for the sum of its squares
    std::size_t slab_segments = 1; ///< that are summed; the last slab may have fewer
    std::size_t segments = 0;
    bool is_for_noise = false; ///< segments get a Hann window, and each one's total is kept

    [[nodiscard]] std::size_t slabs() const { return fft::divide_up(segments, slab_segments); }
};

/// A stream to measure, with factors like its own.
struct MeteredStream {
    std::size_t stream = 0;
    std::vector<float> factors{};
};

/// With their own factors.
std::vector<MeteredStream> all_streams(const PackedVoltages& voltages);

struct PowerSums {
    std::vector<float> sums;   ///< [stream of the list][bin][slab]
    std::vector<float> totals; ///< [stream of the list][segment]: over all bins
};

/// Each thread that conditions has its own.
class VoltageMeter {
public:
    /// Keeps a reference to the band.
    VoltageMeter(const Band& band, const Backend& backend, Checks checks, std::size_t threads);
    ~VoltageMeter();

    PowerSums measure(const PackedVoltages& voltages, const MeterShape& shape, std::span<const MeteredStream> streams);

private:
    class OnDevice;

    void check(const PackedVoltages& voltages, const MeterShape& shape, std::span<const MeteredStream> streams,
               const PowerSums& result);

    const Band& band_;
    std::size_t threads_;
    Checker checker_;
    std::unique_ptr<OnDevice> device_;
};

} // namespace ozma::dispersed
