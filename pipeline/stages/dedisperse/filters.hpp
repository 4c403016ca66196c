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
//
// Where only long bins of power are wanted, the filtered spectrum is cut into subbands, which are transformed back one
// by one (a convolving filterbank). A change of DM then does little but delay each subband, so neighbouring coherent
// DMs share a filter and its FFTs, and add the subbands' powers with delays of their own. With n subbands, n / 2 DMs
// share: what is left of their sweep in a subband is a quarter of the step between two DMs' sweeps in the channel.
#pragma once

#include "pipeline/stages/dm_plan/chunk.hpp"

#include <complex>

namespace ozma::dispersed {

/// Where a channel's lowest bin lies in a frame's spectrum.
std::size_t first_bin(const DmPlan& plan);

/// [bin] of a channel: the phase that undoes DM 1, in units of 2^-32 turns. Its product with a filter's DM is the phase
/// for that DM in units of 2^-64 turns, and the overflow drops the whole turns exactly.
std::vector<std::uint64_t> channel_phases(const DmPlan& plan, std::size_t channel);
/// In units of 2^-32.
std::uint64_t filter_dm(const Coherent& coherent, std::size_t filter);

/// Subbands are delayed in steps of one cell, of which a bin has this many.
inline constexpr std::size_t bin_cells = 8;
/// [subband]: the cell at which a frame's first kept bin starts, for one coherent DM. Cells count round the frame.
std::vector<std::uint32_t> subband_starts(const DmPlan& plan, std::size_t dm, std::size_t channel);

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
