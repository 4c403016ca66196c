#include "pipeline/stages/dedisperse/bundles.hpp"

namespace ozma::dispersed {
namespace {

// How many of the first sums can share a bundle. Their terms must not be read from before the arena's start.
std::size_t bundled_count(std::span<const Sum> sums, const Tree& tree) {
    const auto most_spread = std::min<std::int64_t>({max_bundle_spread, sums[0].length / 4, tree.rows.front().first});
    std::int32_t earliest = sums[0].start;
    std::int32_t latest = earliest;
    std::size_t count = 1;
    for (; count < std::min(sums.size(), bundle_sums); ++count) {
        earliest = std::min(earliest, sums[count].start);
        latest = std::max(latest, sums[count].start);
        if (sums[count].terms != sums[0].terms || latest - earliest > most_spread)
            break;
    }
    return count;
}

void add_bundle(std::span<const Sum> sums, const Tree& tree, BundledTree& bundled) {
    std::vector<BundleRead>& reads = bundled.reads;
    Bundle& bundle = bundled.bundles.emplace_back(Bundle{.first_read = static_cast<std::uint32_t>(reads.size())});
    const std::int32_t earliest = std::ranges::min(sums, {}, &Sum::start).start;
    for (std::size_t k = 0; k < sums.size(); ++k) {
        bundle.places[k] = sums[k].first;
        bundle.firsts[k] = static_cast<std::uint32_t>(sums[k].start - earliest);
        bundle.lengths[k] = sums[k].length;
        bundle.length = std::max(bundle.length, bundle.firsts[k] + sums[k].length);
    }
    for (std::size_t term = 0; term < sums[0].terms; ++term)
        for (std::size_t k = 0; k < sums.size(); ++k) {
            const std::uint32_t place = tree.terms[sums[k].first_term + term] - bundle.firsts[k];
            if (k == 0 || place != reads.back().place)
                reads.push_back({place});
            reads.back().sums |= 1U << k;
        }
    bundle.reads = static_cast<std::uint32_t>(reads.size()) - bundle.first_read;
}

} // namespace

BundledTree::BundledTree(const Tree& tree) {
    for (const TrialBatch& batch : tree.batches)
        for (const IndexRange& own : batch.levels) {
            std::vector sums(tree.sums.data() + own.first, tree.sums.data() + own.end);
            std::ranges::stable_sort(sums, std::greater{}, &Sum::terms);
            Level& level = levels[own.first] = {{bundles.size(), bundles.size()}};
            for (std::span<const Sum> rest = sums; !rest.empty(); ++level.bundles.end) {
                const std::size_t count = bundled_count(rest, tree);
                add_bundle(rest.first(count), tree, *this);
                level.longest = std::max<std::size_t>(level.longest, bundles.back().length);
                rest = rest.subspan(count);
            }
        }
}

MergedBatches::MergedBatches(const Tree& apart, std::size_t first_sum, std::size_t shift)
    : tree{.rows = apart.rows, .sums = {}, .terms = apart.terms, .batches = {}} {
    std::size_t series = 0;
    for (const TrialBatch& batch : apart.batches) {
        places.push_back({shift, series});
        shift += batch.size;
        series += batch.series.size();
    }
    if (places.empty())
        return;
    std::vector<IndexRange>& levels = tree.batches.emplace_back().levels;
    for (std::size_t level = 0; level < apart.batches.front().levels.size(); ++level) {
        const std::size_t first = tree.sums.size();
        for (std::size_t batch = 0; batch < places.size(); ++batch) {
            const auto own_shift = static_cast<std::uint32_t>(places[batch].shift);
            for (IndexRange own = apart.batches[batch].levels[level]; own.size() > 0; ++own.first) {
                Sum& sum = tree.sums.emplace_back(apart.sums[own.first]);
                sum.first += own_shift;
                for (std::size_t i = sum.first_term; i < sum.first_term + sum.terms; ++i)
                    tree.terms[i] = apart.terms[i] + (apart.terms[i] >= first_sum ? own_shift : 0);
            }
        }
        levels.push_back({first, tree.sums.size()});
    }
}

} // namespace ozma::dispersed
