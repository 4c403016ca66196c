#pragma once

#include "pipeline/search/peaks/band_parts.hpp"
#include "pipeline/search/peaks/spike_list.hpp"

namespace ozma::peaks {

/// What one part of one stream's band has summed.
struct PartTotals {
    double searched = 0; ///< spectra, by their weights
    double scale = 0;    ///< what turns the sums into a mean spectrum
    double level = 0;    ///< the sum's noise level,
    double variance = 0; ///< and its variance if each bin of a spectrum is one power

    void operator+=(const PartTotals& other);
    void store(State& state) { state("searched", searched)("scale", scale)("level", level)("variance", variance); }
};

/// A tile's spectra, each divided by its level and weighted.
struct TileSums {
    std::vector<float> sums{};    ///< [stream][bin]: their weighted mean, times their number
    std::vector<float> weights{}; ///< [stream][part]: the sum of their weights
    std::vector<float> worth{};   ///< [stream][part]: how many equal spectra would scatter as much

    /// For spectra that all have one level.
    static TileSums of_equal(const PeakRules& rules, std::vector<float> sums, std::size_t spectra);
};

/// The sums that lines are sought in, of one lane. Each tile enters divided by its own level, so a loud tile cannot
/// outweigh the others, and no tile needs to know of them. Both lists are empty until one has been added.
template <typename Sum>
struct WeightedSums {
    std::vector<Sum> sums{};         ///< [stream][bin]
    std::vector<PartTotals> parts{}; ///< [stream][part]

    template <typename Term>
    void operator+=(const WeightedSums<Term>& other) {
        add_to(sums, other.sums);
        add_to(parts, other.parts);
    }
    void store(State& state) { state("sums", sums)("parts", parts); }
};

/// Brings a tile of `spectra` spectra to the form in which it is added, and likewise its `excess`, [channel].
WeightedSums<float> weigh_tile(const PeakRules& rules, TileSums tile, std::size_t spectra, std::span<Excess> excess);

/// What the search sums of one lane, besides its plain powers. Each list is empty until there is something to add.
template <typename Sum, typename Count>
struct LaneTotals {
    std::vector<Count> blanks{};  ///< [bin] of stored spectra: how many values were missing
    std::vector<Excess> excess{}; ///< [channel], of the weighted sums
    WeightedSums<Sum> weighted{};
    double noisy_spectra = 0; ///< the weight that stored spectra lost by scattering more than usual

    template <typename... Others>
    void operator+=(const LaneTotals<Others...>& other) {
        add_to(blanks, other.blanks);
        add_to(excess, other.excess);
        weighted += other.weighted;
        noisy_spectra += other.noisy_spectra;
    }
    void store(State& state) {
        state("blanks", blanks)("excess", excess)("weighted", weighted)("noisy_spectra", noisy_spectra);
    }
};
using TileTotals = LaneTotals<float, std::uint32_t>;
using JobTotals = LaneTotals<double, std::uint64_t>;

/// One subband's means over the whole recording.
struct SubbandMeans {
    /// `plain_sums` are the lane's, without weights. It takes the channel's excess away from `lane`.
    template <typename Sum, typename Count>
    SubbandMeans(const PeakRules& rules, std::span<const Sum> plain_sums, LaneTotals<Sum, Count>& lane,
                 std::size_t channel, std::uint64_t its_spectra);

    std::uint64_t spectra;
    std::vector<float> plain;       ///< [polarization][bin]
    std::vector<float> levelled;    ///< the same, as if all spectra had one level
    Excess excess{};                ///< its powers are what the crossings add to `levelled`
    std::vector<float> blank{};     ///< [bin]: the fraction of its values that were filled in; or empty
    std::vector<double> worth{};    ///< [part]: the fraction of the spectra that would scatter as much
    std::vector<double> searched{}; ///< [part]: their mean weight
    double scatter_weight;          ///< the mean weight that stored spectra had before they were levelled
};

} // namespace ozma::peaks
