// The steps of the host's dedisperser, which also check a device's.
#pragma once

#include "pipeline/compute/fftw.hpp"
#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/dedisperse/filters.hpp"

namespace ozma::dispersed {

/// One coherent DM of one frame of one channel.
struct Task {
    std::size_t dm = 0;
    std::size_t channel = 0;
    std::size_t frame = 0;
};

/// The coherent filters and their fine trials on FFTW. Each thread has its own.
class HostFilter {
public:
    /// Keeps references to both. `phases` is the plan's phase_table().
    HostFilter(const DmPlan& plan, std::span<const std::uint64_t> phases);

    /// Transforms the frame, for any number of DMs.
    void load(const Chunk& chunk, std::size_t channel, std::size_t frame);
    /// Filters the loaded frame for one DM. Writes its bins of the intake, and returns the fine trials' result.
    FineResult run(const Chunk& chunk, const FineRules& rules, Task task, std::span<float> bins);

private:
    using Values = std::vector<std::complex<float>>;

    void search_block(const FineRules& rules, std::size_t block, Hit hit, FineResult& result);

    const DmPlan& plan_;
    std::span<const std::uint64_t> phases_;
    std::vector<float> reals_; // the fine filters, laid out for multiply_spectrum()
    std::vector<float> crossed_;
    Fftw<float> frame_fft_;
    Fftw<float> inverse_fft_;
    Fftw<float> block_fft_;
    std::vector<Values> spectra_;  // [polarization][bin], weighted
    std::vector<Values> filtered_; // [polarization][sample]
    std::vector<Values> blocks_;   // [polarization][bin], conjugated
};

// The arithmetic of the kernels of the same names in kernels/pulse/series.cl.

/// `source` starts at the row's first bin to be moved.
void move_bins(const Move& move, const Row& row, const float* source, std::span<float> bins);

void add_terms(const float* arena, std::span<const std::uint32_t> terms, std::span<float> sums);

float score_series(std::span<const float> series, const BoxcarScales& scaling);

} // namespace ozma::dispersed
