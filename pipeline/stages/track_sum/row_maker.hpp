#pragma once

#include "fft/chirp.hpp"
#include "pipeline/compute/fftw.hpp"
#include "pipeline/input/unpacker.hpp"
#include "pipeline/stages/track_sum/power_window.hpp"

#include <span>
#include <vector>

namespace ozma::drift {

/// How the noise level under a single spectrum is measured. kernels/drift/rows.cl does the same.
///
/// Each block of bins gives a clipped mean. A running median over five blocks then keeps slopes and steps, but drops
/// blocks that a strong signal has lifted. The level is interpolated linearly between the blocks' middles.
struct LevelRule {
    /// Each bin is a sum of `gamma_shape` powers.
    LevelRule(std::size_t bins, double gamma_shape);

    std::size_t block_bins;
    std::size_t blocks;     ///< the last takes in any bins that are left over
    float first_guess;      ///< a block's geometric mean times this lies somewhat above its level
    float clip;             ///< powers are clipped at this many times the level
    float clipped_to_level; ///< corrects the clipped mean of noise to its true mean
};

/// The dechirp for the even columns or, half a bin higher, the odd ones. It keeps the frequency that a signal has in
/// the middle of a frame.
fft::Chirp chirp_for(const TrackPlan& plan, std::size_t chirp, bool odd);

/// Makes the cells of one channel in one row on the host.
class RowMaker {
public:
    explicit RowMaker(const TrackPlan& plan);

    static std::uint64_t memory_bytes(const TrackPlan& plan);

    /// Returns the cells of the channel's wanted columns, which are valid until the next call.
    std::span<const float> make(std::span<const std::byte> samples, const RowBatch& batch, const RowBatch::Row& row,
                                const RowBatch::Channel& channel, std::size_t chirp);
    /// The latest spectrum's total power over its lowest noise level.
    [[nodiscard]] double dynamic_range() const;

private:
    std::span<const float> powers_of(std::span<const std::byte> samples, std::size_t frame, std::size_t stream,
                                     std::size_t chirp);

    const TrackPlan& plan_;
    LevelRule rule_;
    Unpacker unpacker_;
    std::optional<Fftw<float>> fft_; // not for stored spectra
    std::vector<std::complex<float>> frame_;
    std::vector<float> powers_;
    std::vector<float> levels_;
    std::vector<float> cells_;
};

} // namespace ozma::drift
