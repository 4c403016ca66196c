#pragma once

#include "fft/chirp.hpp"
#include "pipeline/compute/fftw.hpp"
#include "pipeline/input/unpacker.hpp"
#include "pipeline/stages/track_sum/levels.hpp"
#include "pipeline/stages/track_sum/power_window.hpp"

namespace ozma::drift {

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
