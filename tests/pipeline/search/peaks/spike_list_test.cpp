#include "pipeline/search/peaks/spike_list.hpp"
#include "tests/support/catch.hpp"

#include <random>
#include <set>

namespace ozma::test {
namespace {

// A spike, by its first spectrum and its latest crossing's spectrum and bin.
using SpikeEnds = std::tuple<std::uint64_t, std::uint64_t, std::size_t>;

// Tries every spike so far, and every pair of their bins.
std::multiset<SpikeEnds> joined_slowly(const std::vector<peaks::SpikeCrossing>& crossings, std::size_t wrap_bins) {
    const auto apart = [](std::size_t a, std::size_t b) { return std::max(a, b) - std::min(a, b); };
    const auto continues = [&](const peaks::SpikeCrossing& earlier, const peaks::SpikeCrossing& later) {
        const std::size_t steps = later.spectrum - earlier.spectrum;
        const std::size_t reach =
            steps * (1 + std::max(earlier.end_bin - earlier.first_bin, later.end_bin - later.first_bin));
        for (std::size_t a = earlier.first_bin; a < earlier.end_bin && steps > 0 && steps <= 2; ++a)
            for (std::size_t b = later.first_bin; b < later.end_bin; ++b)
                if (apart(a, b) <= reach || (wrap_bins > 0 && wrap_bins - apart(a, b) <= reach))
                    return true;
        return false;
    };
    std::vector<std::pair<std::uint64_t, peaks::SpikeCrossing>> spikes;
    for (const peaks::SpikeCrossing& crossing : crossings) {
        peaks::SpikeCrossing* nearest = nullptr;
        for (auto& [first, latest] : spikes)
            if (continues(latest, crossing) &&
                (nearest == nullptr || apart(latest.bin, crossing.bin) < apart(nearest->bin, crossing.bin)))
                nearest = &latest;
        if (nearest != nullptr)
            *nearest = crossing;
        else
            spikes.emplace_back(crossing.spectrum, crossing);
    }
    std::multiset<SpikeEnds> ends;
    for (const auto& [first, latest] : spikes)
        ends.emplace(first, latest.spectrum, latest.bin);
    return ends;
}

TEST_CASE("crowded crossings join as they would if each were tried against every spike") {
    constexpr std::size_t bins = 300;
    const std::size_t wrap_bins = GENERATE_COPY(std::size_t{0}, bins);
    const std::size_t widest = GENERATE(1U, 4U, 30U);
    std::mt19937 random(1);
    std::vector<peaks::SpikeCrossing> crossings;
    peaks::SpikeList list(2, wrap_bins, 10000);
    for (std::uint64_t spectrum = 0; spectrum < 200; ++spectrum)
        for (std::size_t left = random() % 16; left > 0; --left) {
            const std::size_t width = 1 + random() % widest;
            const std::size_t first = random() % (bins + 1 - width);
            crossings.push_back({0, spectrum, first + random() % width, first, first + width});
            list.add(crossings.back());
            if (left % 5 == 0)
                list.add({1, spectrum, first, first, first + 1});
        }
    std::multiset<SpikeEnds> ends;
    const std::vector<std::vector<peaks::Spike>> spikes = list.finish();
    for (const peaks::Spike& spike : spikes[0])
        ends.emplace(spike.first_spectrum, spike.latest.spectrum, spike.latest.bin);
    CHECK(ends.size() < crossings.size());
    CHECK(ends == joined_slowly(crossings, wrap_bins));
}

} // namespace
} // namespace ozma::test
