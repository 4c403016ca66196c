// A tree's sums as a device makes them: several at a time.
//
// A GPU can add about eight values in the time that it takes to read one, even from its cache. And the sums of one
// group at neighbouring DMs differ in only a quarter of their terms, once they are lined up in time. So a work-item
// makes the same times of a bundle of sums, reads each distinct term once, and adds it to the sums that have it.
//
//                 time ->                        terms              reads    a  a' b  c  d  d'
//     sum 0    |==================|            a  b  c  d                    +     +  +  +
//     sum 1      |==================|          a' b  c  d                       +  +  +  +
//     sum 2        |==================|        a' b  c  d'                      +  +  +     +
//              |<------ length ------>|
#pragma once

#include "pipeline/stages/dedisperse/tables.hpp"

#include <array>
#include <map>

namespace ozma::dispersed {

/// Each read costs as much as adding it to all of them. With 8, fewer reads no longer make up for that.
inline constexpr std::size_t bundle_sums = 4;
/// The sums of a bundle start within this many bins. So its terms may be read that far beyond their ends.
inline constexpr std::size_t max_bundle_spread = 1024;

/// Times count from the earliest sum's start. kernels/pulse/series.cl has the same layout.
struct Bundle {
    std::array<std::uint32_t, bundle_sums> places{};  ///< where in the arena each sum starts
    std::array<std::uint32_t, bundle_sums> firsts{};  ///< each sum's first time
    std::array<std::uint32_t, bundle_sums> lengths{}; ///< 0 for a sum that the bundle lacks
    std::uint32_t length = 0;
    std::uint32_t first_read = 0;
    std::uint32_t reads = 0;
};

/// One term of some of a bundle's sums. kernels/pulse/series.cl has the same layout.
struct BundleRead {
    std::uint32_t place = 0; ///< where in the arena the term has time 0
    std::uint32_t sums = 0;  ///< bit k is set if sum k has it
};

struct BundledTree {
    /// The bundles that make one level of a batch.
    struct Level {
        IndexRange bundles;
        std::size_t longest = 0;
    };

    explicit BundledTree(const Tree& tree);

    std::vector<Bundle> bundles;
    std::vector<BundleRead> reads;         ///< which give each sum its terms in their order
    std::map<std::size_t, Level> levels{}; ///< by the first of the level's Tree::sums
};

/// A tree whose batches all have room of their own in the arena, so that a few launches make them all.
struct MergedBatches {
    struct Place {
        std::size_t shift = 0; ///< of the batch's sums, from where the tables have them
        std::size_t first_series = 0;
    };

    /// The first batch's sums are shifted by `shift`, and the others follow.
    MergedBatches(const Tree& apart, std::size_t first_sum, std::size_t shift);

    Tree tree;                 ///< with one batch, of which only the levels are set, or with none
    std::vector<Place> places; ///< [batch]
};

} // namespace ozma::dispersed
