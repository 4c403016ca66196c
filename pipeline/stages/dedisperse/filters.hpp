// Coherent dedispersion by overlap-save: the parts that the host and devices have in common.
//
// A frame of voltages is transformed, whitened, multiplied by the chirp that undoes one DM, and transformed back. That
// convolution is circular, so both ends of the frame are spoilt. Frames overlap, and only their middles are kept:
//
//     frame n       | lead |     step     | rest |
//     frame n + 1                  | lead |     step     | rest |
//
// Chirps multiply as DMs add. So a single channel is filtered in long frames at only a few coherent DMs. The fine
// trials between those have short sweeps left, and repeat the method on blocks of 1024 samples.
#pragma once

#include "pipeline/stages/dm_plan/chunk.hpp"

#include <complex>

namespace ozma::dispersed {

/// The forward transform of one stream's frames.
fft::Transform frame_transform(const DmPlan& plan, bool packed);

/// Where a channel's lowest bin lies in that transform's output.
std::size_t first_bin(const DmPlan& plan);

/// [channel][bin]: the phase that undoes DM 1, in units of 2^-32 turns. Its product with fixed_dm() is the phase for
/// that DM in units of 2^-64 turns, and the overflow drops the whole turns exactly.
std::vector<std::uint64_t> phase_table(const DmPlan& plan);
std::uint64_t fixed_dm(double dm);

/// [2][block_samples], conjugated: the first fine trial's filter, which includes the FFT's 1 / block_samples, and then
/// the factor from each trial's filter to the next one's.
std::vector<std::complex<float>> fine_filters(const DmPlan& plan);

/// A boxcar of the fine trials, for one chunk. kernels/pulse/fine_trials.cl has the same layout.
struct FineBoxcar {
    std::uint32_t width = 0;
    std::uint32_t step = 0;
    std::uint32_t stride = 0;
    float gamma_shape = 0; ///< of its sum
    float limit = 0;       ///< on its sum
};

/// A boxcar of up to 5 or 13 samples lies within a cover: a window of 8 or 16 samples that starts at a multiple of 4.
/// Powers are positive, so the boxcar can cross only if its cover exceeds the same limit. In noise that is rare, so
/// these boxcars are seldom summed.
inline constexpr std::array<std::size_t, 2> cover_samples{8, 16};

/// The fine trials' boxcars and limits for one chunk.
struct FineRules {
    FineRules(const DmPlan& plan, const Chunk& chunk);

    std::vector<FineBoxcar> boxcars;
    std::size_t covered = 0; ///< how many of the boxcars, from the narrowest, lie within covers
    std::array<float, 2> cover_limits{};
};

/// Ranks boxcars that crossed. The rank is close to their sigma, but favours narrow ones: by sigma alone, a bright
/// pulse's faint wings would favour the widest. `ratio` is the mean power over the noise's.
double rank_of(double gamma_shape, double ratio);

} // namespace ozma::dispersed
