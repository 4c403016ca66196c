// The steps of the host's dedisperser, which also check a device's.
#pragma once

#include "pipeline/compute/fftw.hpp"
#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/dedisperse/filters.hpp"
#include "pipeline/stages/dedisperse/frame_patches.hpp"

namespace ozma::dispersed {

/// One coherent DM of one frame of one channel.
struct Task {
    std::size_t dm = 0;
    std::size_t channel = 0;
    std::size_t frame = 0;
    IndexRange blocks{}; ///< those whose fine trials are searched
};

/// The coherent filters and their fine trials on FFTW. Each thread has its own.
class HostFilter {
public:
    /// Keeps a reference to the plan.
    explicit HostFilter(const DmPlan& plan);

    /// Transforms the frame, for any number of DMs.
    void load(const Chunk& chunk, std::size_t channel, std::size_t frame);
    /// Filters the loaded frame for one DM. Writes its bins of the intake, and returns the fine trials' result.
    FineResult run(const Chunk& chunk, const FineRules& rules, Task task, std::span<float> bins);

private:
    using Values = std::vector<std::complex<float>>;

    std::span<const std::complex<float>> filter_subband(std::size_t polarization, std::size_t subband,
                                                        std::uint64_t dm);
    void bin_whole_channel(std::size_t dm, bool keeps_samples, std::span<float> bins);
    void bin_subbands(Task task, std::span<float> bins);
    void search_block(const FineRules& rules, std::size_t block, Hit hit, FineResult& result);

    const DmPlan& plan_;
    FramePatcher patcher_;
    std::optional<std::size_t> channel_; // that has these phases
    std::vector<std::uint64_t> phases_;
    std::vector<float> reals_; // the fine filters, laid out for multiply_spectrum()
    std::vector<float> crossed_;
    Fftw<float> frame_fft_;
    Fftw<float> inverse_fft_;
    Fftw<float> block_fft_;
    std::vector<Values> spectra_;       // [polarization][bin], weighted
    std::vector<Values> filtered_;      // [polarization][sample]
    std::vector<Values> blocks_;        // [polarization][bin], conjugated
    std::optional<std::size_t> filter_; // that has made these powers of the loaded frame
    std::vector<float> cells_;          // [subband][cell of a bin][bin], with the bins twice over
};

// The arithmetic of the kernels of the same names in kernels/pulse/series.cl.

/// `source` starts at the row's first bin to be moved.
void move_bins(const Move& move, const Row& row, const float* source, std::span<float> bins);

void add_terms(const float* arena, std::span<const std::uint32_t> terms, std::span<float> sums);

float score_series(std::span<const float> series, const BoxcarScales& scaling);

} // namespace ozma::dispersed
