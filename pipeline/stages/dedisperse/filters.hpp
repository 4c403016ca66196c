// What both back ends' coherent filters are made of.
#pragma once

#include "pipeline/stages/dm_plan/chunk.hpp"

#include <complex>

namespace ozma::dispersed {

/// The forward transform of one stream's frames.
fft::Transform frame_transform(const DmPlan& plan, bool packed);

/// Where a channel's lowest bin lies in that transform's output.
std::size_t first_bin(const DmPlan& plan);

/// [channel][bin]: the phase that undoes DM 1, in turns / 2^32. Times fixed_dm(), it wraps round to the phase for that
/// DM in turns / 2^64, however many whole turns there were.
std::vector<std::uint64_t> phase_table(const DmPlan& plan);
std::uint64_t fixed_dm(double dm);

/// [2][block_samples], conjugated: the first fine trial's filter over block_samples, then what each next one is times.
std::vector<std::complex<float>> fine_filters(const DmPlan& plan);

/// A boxcar of the fine trials, for one chunk. kernels/pulse/fine_trials.cl has the same layout.
struct FineBoxcar {
    std::uint32_t width = 0;
    std::uint32_t step = 0;
    std::uint32_t stride = 0;
    float gamma_shape = 0; ///< of its sum
    float limit = 0;       ///< on its sum
};

/// Boxcars up to 5 and 13 samples wide lie within some 8 and 16 samples that start at a multiple of 4. Noise seldom
/// lifts such a cover over their limits, and until it does they need not be summed.
inline constexpr std::array<std::size_t, 2> cover_samples{8, 16};

struct FineRules {
    FineRules(const DmPlan& plan, const Chunk& chunk);

    std::vector<FineBoxcar> boxcars;
    std::size_t covered = 0; ///< how many of them
    std::array<float, 2> cover_limits{};
};

/// Orders boxcars that crossed. It is about their sigma, but leans to the narrower: by sigma alone, a bright pulse's
/// faint wings would favour the widest. `ratio` is the mean power over the noise's.
double rank_of(double gamma_shape, double ratio);

} // namespace ozma::dispersed
