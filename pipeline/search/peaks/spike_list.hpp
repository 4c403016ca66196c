#pragma once

#include "pipeline/core/number.hpp"
#include "pipeline/storage/state.hpp"

#include <cstdint>
#include <optional>

namespace ozma::peaks {

/// A peak in one spectrum that stands above its tile's limits.
struct SpikeCrossing {
    std::size_t subband = 0;
    std::uint64_t spectrum = 0;
    std::size_t bin = 0;
    std::size_t first_bin = 0; ///< of the run of neighbours that cross with it
    std::size_t end_bin = 0;
    double power = 0; ///< over the noise
    double sigma = 0;
    std::size_t width = 1; ///< in bins, at half its power
    float over_mean = 0;   ///< its power over its bin's mean in the tile, without the crossings
    // Summed over the bins nearby, in units of the noise:
    float added_power = 0;  ///< how much more this spectrum has than the tile's mean
    float steady_power = 0; ///< the most that this mean can have above the noise, without the crossings

    void store(State& state) {
        state("subband", subband)("spectrum", spectrum)("bin", bin)("first_bin", first_bin)("end_bin", end_bin)(
            "power", power)("sigma", sigma)("width", width)("over_mean", over_mean)("added_power", added_power)(
            "steady_power", steady_power);
    }
};

/// The power that bins over the spike limit, peaks or not, and the skirts of peaks have added to one subband's sums.
/// Empty if there were none.
struct Excess {
    std::vector<float> power;           ///< [polarization][bin]
    std::vector<std::uint32_t> spectra; ///< [bin]: how often it crossed

    void operator+=(const Excess& other) {
        add_to(power, other.power);
        add_to(spectra, other.spectra);
    }

    void store(State& state) { state("power", power)("spectra", spectra); }
};

/// Crossings that touch in time and frequency.
struct Spike {
    SpikeCrossing peak; ///< the strongest
    SpikeCrossing latest;
    std::uint64_t first_spectrum = 0;
    std::size_t first_bin = 0; ///< of all the bins that crossed, on the side of the band where it began
    std::size_t end_bin = 0;

    [[nodiscard]] std::uint64_t spectra() const { return latest.spectrum + 1 - first_spectrum; }
    void store(State& state) {
        state("peak", peak)("latest", latest)("first_spectrum", first_spectrum)("first_bin", first_bin)("end_bin",
                                                                                                        end_bin);
    }
};

/// Joins crossings into spikes, and keeps the strongest of those.
class SpikeList {
public:
    /// `wrap_bins` is the width of a band whose ends are neighbours, else 0.
    SpikeList(std::size_t subbands, std::size_t wrap_bins, std::size_t capacity)
        : wrap_bins_(wrap_bins), capacity_(capacity), open_(subbands) {}

    /// Each subband's crossings must come in time order, and within a spectrum the strongest first.
    void add(const SpikeCrossing& crossing);

    /// Ends the input of some subbands, and hands over their spikes: [subband], where the others have none.
    std::vector<std::vector<Spike>> finish(const std::function<bool(std::size_t subband)>& ends = [](std::size_t) {
        return true;
    });
    [[nodiscard]] bool overflowed() const { return overflowed_; }
    void store(State& state);

private:
    // The open spikes that the crossings of one spectrum of one subband may continue.
    struct Earlier {
        std::size_t subband = 0;
        std::uint64_t spectrum = 0;
        std::vector<std::pair<std::size_t, std::size_t>> by_bin{}; // each one's latest bin, and its index
        std::size_t widest = 0;                                    // of their latest crossings
    };

    void move_to(std::size_t subband, std::uint64_t spectrum);
    [[nodiscard]] Spike* continued_by(const SpikeCrossing& crossing);
    void close(const Spike& spike);

    std::size_t wrap_bins_;
    std::size_t capacity_;
    bool overflowed_ = false;
    std::vector<std::vector<Spike>> open_; // [subband]: those that a later spectrum may continue
    std::vector<Spike> closed_;            // a heap with the weakest on top
    std::optional<Earlier> earlier_;
};

} // namespace ozma::peaks
