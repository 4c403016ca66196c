#pragma once

#include "fft/chirp.hpp"
#include "pipeline/compute/fftw.hpp"
#include "pipeline/input/unpacker.hpp"
#include "pipeline/stages/noise/local_noise.hpp"
#include "pipeline/stages/track_sum/power_window.hpp"

#include <span>
#include <vector>

namespace ozma::drift {

/// The blocks in which the noise's level is measured under a single spectrum, counted in columns.
BlockRule level_blocks(const Grid& grid);
/// kernels/drift/rows.cl follows the same rule, which for voltages has neither smoothing nor edges.
PowerRule level_rule(const Grid& grid);

/// A spectrum's loudness is the median of its level at this many evenly spread blocks.
inline constexpr std::size_t loudness_places = 15;
/// `nodes` are as level_nodes() gives them.
float spectrum_loudness(std::span<const float> nodes);

/// A row's loudness is the geometric mean of those of its spectra that have any, and 0 if none has.
float row_loudness(std::span<const float> of_spectra);
/// Turns the loudness of a batch's spectra, [listed frame][stream], into that of its rows, [row][channel].
std::vector<float> loudness_of_rows(const TrackPlan& plan, const RowBatch& batch, std::span<const float> of_spectra);

/// One of a buffer's stored spectra. The driver has filled in its blanks, which here become missing again, in `copy`.
std::span<const float> stored_powers(std::span<const std::byte> spectra, std::size_t bins, std::size_t frame,
                                     const std::vector<bool>* is_blank, std::vector<float>& copy);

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
    /// That of the latest row.
    [[nodiscard]] float loudness() const { return row_loudness(loudness_); }
    /// The total power of the latest FFT over its lowest noise level, or 0 if there was none.
    [[nodiscard]] double dynamic_range() const;

private:
    std::span<const float> powers_of(std::span<const std::byte> samples, std::size_t frame, std::size_t stream,
                                     std::size_t chirp);

    const TrackPlan& plan_;
    PowerRule rule_;
    Unpacker unpacker_;
    std::optional<Fftw<float>> fft_; // not for stored spectra
    std::vector<std::complex<float>> frame_;
    std::vector<float> powers_;
    std::vector<float> levels_;   // [column]
    std::vector<float> loudness_; // [spectrum of the row]
    std::vector<float> cells_;
};

} // namespace ozma::drift
