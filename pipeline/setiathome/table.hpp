// Which pairs of chirp rate and FFT length a unit is searched at, and for what. docs/multibeam.md has the rules.
#pragma once

#include "fft/chirp.hpp"
#include "pipeline/setiathome/folds.hpp"
#include "pipeline/setiathome/unit.hpp"

namespace ozma::multibeam {

/// The overlapping stretches of a bin's power over time in which a source can be in the beam.
struct Segments {
    std::size_t width = 0; ///< in frames
    std::size_t advance = 1;
    std::size_t count = 0;
    std::size_t last_start = 0;

    [[nodiscard]] std::size_t start(std::size_t segment) const { return std::min(segment * advance, last_start); }
};

/// What is done at one FFT length.
struct Length {
    std::size_t bins = 0;
    std::size_t frames = 0;
    double frame_s = 0;
    bool spikes = false;
    bool autocorrelations = false;
    bool gaussians = false;
    bool triplets = false;
    Segments segments{};
    Folds folds{}; ///< empty if no pair of this length is searched for pulses

    [[nodiscard]] bool has_segments() const { return triplets || !folds.empty(); }
};

struct Pair {
    double chirp_hz_per_s = 0;
    std::uint32_t length = 0; ///< index into Table::lengths
    bool pulses = false;
};

struct Table {
    /// Throws InputError if the unit asks for what cannot be done.
    explicit Table(const Unit& unit);

    [[nodiscard]] const Length& length_of(const Pair& pair) const { return lengths[pair.length]; }

    std::vector<Length> lengths; ///< rising
    std::vector<Pair> pairs;     ///< in the order of the search
};

/// The chirp that removes a pair's drift from the samples.
fft::Chirp dechirp_for(const Unit& unit, const Pair& pair);

} // namespace ozma::multibeam
