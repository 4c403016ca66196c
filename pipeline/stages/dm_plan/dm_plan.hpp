// The trials of a pulse search, and their thresholds. docs/pulse.md explains them.
#pragma once

#include "pipeline/stages/dm_plan/band.hpp"
#include "pipeline/stages/dm_plan/grid.hpp"
#include "pipeline/stream/search_settings.hpp"

namespace ozma::dispersed {

inline constexpr double default_dm_max = 1000;
inline constexpr double default_snr_loss = 0.1;
inline constexpr std::size_t default_fold_bins = 256;

struct PulseSettings {
    std::optional<double> dm_min{};
    std::optional<double> dm_max{};
    std::optional<double> dm_step{};
    std::optional<double> channel_dm{}; ///< of stored spectra that were dedispersed within each channel
    std::optional<double> min_width_s{};
    std::optional<double> max_width_s{};
    std::optional<double> min_period_s{};
    std::optional<double> max_period_s{};
    std::optional<std::size_t> fold_bins{};
    std::optional<double> snr_loss{};
    bool keep_interference = false;

    bool operator==(const PulseSettings&) const = default;
};

struct Boxcar {
    std::size_t width = 1;  ///< in samples
    std::size_t step = 1;   ///< likewise
    std::size_t stride = 1; ///< it is tried at every so many fine trials, a power of two
    double sigma = 0;       ///< its threshold
};

/// A fine trial transforms a block of dedispersed samples. Boxcars start in a hop of them, after a guard.
inline constexpr std::size_t block_samples = 1024;
inline constexpr std::size_t block_guard = 32;
inline constexpr std::size_t block_hop = 864;
/// Fine trials yield the best boxcar for each cell of so many starts.
inline constexpr std::size_t cell_samples = 32;

/// Overlap-save filters for each channel of voltages.
struct Coherent {
    std::size_t size = 0;   ///< samples in a frame
    std::size_t lead = 0;   ///< samples at its start that wrap round
    std::size_t step = 0;   ///< samples after those that are kept; also the distance between frames
    std::size_t frames = 0; ///< in a chunk
    std::vector<double> dms;
    // A single channel's narrow pulses are searched for at fine trials around each of those.
    std::size_t fine_trials = 1;
    double fine_step = 0;
    std::vector<Boxcar> boxcars;

    [[nodiscard]] std::size_t blocks() const { return boxcars.empty() ? 0 : step / block_hop; }
    /// From the DM in `dms`.
    [[nodiscard]] double fine_offset(std::size_t trial) const;
};

struct Trial {
    double dm = 0;
    std::size_t coherent = 0; ///< which of Coherent::dms its channels were filtered for
};

/// Power in bins of one size, and the series that are made of it. Each octave's bins are twice the last one's.
struct Octave {
    std::size_t bin = 1;    ///< in samples
    std::uint64_t bins = 0; ///< in the run
    std::size_t length = 0; ///< bins that are searched at a time, against one baseline; even
    std::vector<Boxcar> boxcars;
    std::vector<Trial> trials;
    std::vector<std::size_t> coherent; ///< those that it or a later octave uses, rising

    [[nodiscard]] std::size_t widest_bins() const { return boxcars.empty() ? 1 : boxcars.back().width / bin; }
};

struct DmPlan {
    /// Throws InputError if the settings do not suit the band.
    DmPlan(Band selected, const PulseSettings& settings, double false_alarms);

    Band band;
    Grid grid;
    Interval dm{};
    double channel_dm = 0;            ///< stored channels smear a pulse by its distance from this
    double min_astrophysical_dm = 0;  ///< a pulse below it is flagged, however well its DM is known
    Interval width{};                 ///< in samples
    std::optional<Interval> period{}; ///< likewise
    std::optional<Coherent> coherent{};
    std::vector<Octave> octaves{};
    std::size_t folded_octave = 0;
    std::size_t fold_bins = 0; ///< the most in a period
    double fold_false_alarms = 0;
    std::size_t chunk_samples = 0; ///< that are read, masked and levelled at a time
    bool masks = true;
    std::vector<std::string> warnings{};

    [[nodiscard]] double largest_dm() const { return std::max(-dm.low, dm.high); }
    [[nodiscard]] std::uint64_t chunks() const { return fft::divide_up(band.samples, chunk_samples); }
    [[nodiscard]] std::size_t chunk_bins() const { return chunk_samples / octaves.front().bin; }
    [[nodiscard]] std::size_t coherent_dms() const { return coherent ? coherent->dms.size() : 1; }
    [[nodiscard]] std::size_t fold_trials() const { return period ? octaves[folded_octave].trials.size() : 0; }
    /// From the narrowest.
    [[nodiscard]] std::vector<Boxcar> boxcars() const;
    /// Where they are closest.
    [[nodiscard]] std::size_t dm_trials() const;
    /// Lines for the user.
    [[nodiscard]] std::vector<std::string> description() const;
};

/// A plan can be made only if it has.
bool has_room_for_a_sweep(const Band& band, const PulseSettings& settings);

/// A shorter run cannot be searched.
std::uint64_t fewest_samples(const RecordingInfo& info);

} // namespace ozma::dispersed
