#pragma once

#include "pipeline/search/peaks/spike_limits.hpp"

#include <unordered_map>

namespace ozma {

/// Peaks in consecutive spectra that touch in frequency.
struct Spike {
    std::size_t channel = 0;
    Crossing::Peak peak;        ///< the strongest
    std::uint64_t spectrum = 0; ///< of that peak
    std::uint64_t spectra = 1;
    std::size_t first_bin = 0; ///< of all the bins that crossed
    std::size_t end_bin = 0;
};

/// What the crossings put into one bin of a channel's sums.
struct BinExcess {
    std::uint64_t spectra = 0;
    std::vector<double> power; ///< [polarization]
};

using ExcessByBin = std::unordered_map<std::size_t, BinExcess>;

/// Joins crossings into spikes, and keeps the strongest of those.
class SpikeList {
public:
    SpikeList(std::size_t channels, std::size_t capacity) : capacity_(capacity), channels_(channels) {}

    /// Each channel's crossings must come in time order.
    void add(const Crossing& crossing);

    /// Ends the input and gives each channel's spikes.
    std::vector<std::vector<Spike>> finish();
    [[nodiscard]] bool overflowed() const { return overflowed_; }
    [[nodiscard]] const ExcessByBin& excess(std::size_t channel) const { return channels_[channel].excess; }

private:
    // A spike that the next spectrum may continue, and where it last was.
    struct Track {
        Spike spike;
        std::size_t bin = 0;
        std::size_t first_bin = 0;
        std::size_t end_bin = 0;
    };
    struct Channel {
        std::uint64_t spectrum = 0;
        std::vector<Track> current;  // seen in that spectrum
        std::vector<Track> previous; // seen in the one before, and not continued yet
        ExcessByBin excess;
    };

    void continue_or_start(Channel& channel, const Crossing& crossing, const Crossing::Peak& peak);
    void close(std::vector<Track>& tracks);

    std::size_t capacity_;
    bool overflowed_ = false;
    std::vector<Channel> channels_;
    std::vector<Spike> closed_; // a heap with the weakest on top
};

} // namespace ozma
