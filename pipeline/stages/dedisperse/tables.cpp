#include "pipeline/stages/dedisperse/tables.hpp"

#include "pipeline/core/number.hpp"

#include <fmt/core.h>

namespace ozma::dispersed {
namespace {

// Each level rounds delays to whole bins, so a few levels of many terms lose less than a binary tree would.
constexpr double max_terms = 32;
constexpr std::size_t batch_values = std::size_t{1} << 22;
constexpr std::int64_t rounding_bins = 6; // more than all levels together can add to a delay

using Bins = std::int64_t;

std::uint32_t address(std::uint64_t index) {
    if (index > std::numeric_limits<std::int32_t>::max())
        throw InputError("the pulse search would need more than 8 GB for its sweeps; lower --dm-max, raise "
                         "--min-width or choose fewer channels");
    return static_cast<std::uint32_t>(index);
}

// The sum of some channels along one DM, at the times from `first` to `end`. Time 0 is where the series start.
struct Node {
    Trial trial;
    Bins first = 0;
    Bins end = 0;
    Sum sum{};
};

class TreeBuilder {
public:
    // `used` counts the arena's floats.
    TreeBuilder(const DmPlan& plan, const Octave& octave, std::uint64_t& used)
        : plan_(plan), channels_(plan.band.channels), octave_(octave), used_(used) {}

    // `source_of` takes a coherent DM and a channel.
    template <typename SourceOf>
    void add_rows(SourceOf source_of) {
        std::vector<std::optional<Interval>> dms(octave_.coherent.size()); // the trials that use each coherent DM
        Bins lag = 0;
        for (const Trial& trial : octave_.trials) {
            std::optional<Interval>& range = dms[index_of(trial.coherent)];
            range = Interval{range ? range->low : trial.dm, trial.dm};
            lag = std::max({lag, shift(trial.dm, channels_.front().delay), shift(trial.dm, channels_.back().delay)});
        }
        tree_.lag =
            (static_cast<std::size_t>(lag + rounding_bins) + octave_.widest_bins() + octave_.context_bins() + 1) / 2 *
            2;
        for (std::size_t i = 0; i < dms.size(); ++i)
            for (std::size_t c = 0; c < channels_.size(); ++c) {
                const double delay = channels_[c].delay;
                const Bins past = dms[i] ? static_cast<Bins>(tree_.lag + octave_.context_bins()) + rounding_bins -
                                               std::min(shift(dms[i]->low, delay), shift(dms[i]->high, delay))
                                         : 0;
                const std::uint64_t fresh = used_ + static_cast<std::uint64_t>(past);
                tree_.rows.push_back({address(used_), address(fresh), source_of(octave_.coherent[i], c), address(c)});
                used_ = address(fresh + octave_.fresh_bins());
            }
    }

    // All batches of all octaves reuse the arena from `start` on. Returns where this octave's use of it ends.
    std::uint64_t add_batches(std::uint64_t start) {
        const std::size_t length = octave_.fresh_bins() + octave_.widest_bins() - 1;
        // The parts of the band add about six series to each trial, and are given some more room.
        const std::size_t most = std::max<std::size_t>(batch_values / length / (octave_.band_parts.empty() ? 1 : 2), 1);
        std::uint64_t end = start;
        for (std::size_t first = 0; first < octave_.trials.size(); first += most) {
            TrialBatch batch{{first, std::min(first + most, octave_.trials.size())}, {}, {}};
            std::vector<Node> nodes;
            for (std::size_t trial = first; trial < batch.trials.end; ++trial)
                nodes.push_back({octave_.trials[trial], 0, static_cast<Bins>(length)});
            used_ = start;
            levels_.clear();
            add_sums({0, channels_.size()}, 0, nodes, 0);
            add_series(batch, nodes);
            leave_gap();
            batch.size = used_ - start;
            std::ranges::reverse(levels_);
            for (const auto& level : levels_) {
                batch.levels.push_back({tree_.sums.size(), tree_.sums.size() + level.size()});
                tree_.sums.insert(tree_.sums.end(), level.begin(), level.end());
            }
            tree_.batches.push_back(std::move(batch));
            end = std::max(end, used_);
        }
        return end;
    }

    [[nodiscard]] const Row& row(std::size_t coherent, std::size_t channel) const {
        return tree_.rows[index_of(coherent) * channels_.size() + channel];
    }
    Tree take() { return std::move(tree_); }

private:
    [[nodiscard]] std::size_t index_of(std::size_t coherent) const {
        return static_cast<std::size_t>(std::ranges::lower_bound(octave_.coherent, coherent) -
                                        octave_.coherent.begin());
    }
    [[nodiscard]] Bins shift(double dm, double delay) const {
        return std::llround(dm * delay / to_double(octave_.bin));
    }

    void leave_gap() { used_ = address(used_ + gap_values); }

    // Lists the batch's series. A part of the band takes some of the terms that the whole band has at its trial.
    void add_series(TrialBatch& batch, std::span<const Node> nodes) {
        leave_gap();
        for (std::size_t trial = batch.trials.first; trial < batch.trials.end; ++trial)
            batch.series.push_back({trial, {0, plan_.groups.size()}});
        for (auto part = std::ranges::lower_bound(octave_.band_parts, batch.trials.first, {}, &Series::trial);
             part != octave_.band_parts.end() && part->trial < batch.trials.end; ++part) {
            const Sum& whole = nodes[part->trial - batch.trials.first].sum;
            batch.series.push_back(*part);
            levels_.front().push_back({address(used_), whole.length, address(whole.first_term + part->groups.first),
                                       address(part->groups.size())});
            used_ = address(used_ + whole.length);
        }
    }

    // Gives each node its place in the arena and its terms, and recurses into the groups of channels that the terms
    // sum. The nodes' times are arrival times at the frequency that has this `delay`.
    void add_sums(IndexRange channels, double delay, std::vector<Node>& nodes, std::size_t level) {
        const double count = to_double(channels.size());
        const double levels = std::max(1.0, std::ceil(std::log(count) / std::log(max_terms) - 1e-9));
        const std::size_t parts = level == 0 ? plan_.groups.size() : whole_up(std::pow(count, 1 / levels) - 1e-9);
        leave_gap();
        levels_.resize(std::max(levels_.size(), level + 1));
        for (Node& node : nodes) {
            node.sum = {address(used_), address(static_cast<std::uint64_t>(node.end - node.first)),
                        address(tree_.terms.size()), address(parts), static_cast<std::int32_t>(node.first)};
            levels_[level].push_back(node.sum);
            used_ = address(used_ + node.sum.length);
            tree_.terms.resize(tree_.terms.size() + parts);
        }
        for (std::size_t part = 0; part < parts; ++part) {
            const IndexRange own{channels.first + channels.size() * part / parts,
                                 channels.first + channels.size() * (part + 1) / parts};
            const double own_delay = plan_.delay_of(own);
            const std::vector<Bins> zeros =
                own.size() == 1 ? zeros_of_rows(own.first, nodes) : zeros_of_sums(own, own_delay, delay, nodes, level);
            for (std::size_t i = 0; i < nodes.size(); ++i)
                tree_.terms[nodes[i].sum.first_term + part] =
                    static_cast<std::uint32_t>(zeros[i] + nodes[i].first + shift(nodes[i].trial.dm, own_delay - delay));
        }
    }

    // For each node, where in the arena its term has time 0.
    [[nodiscard]] std::vector<Bins> zeros_of_rows(std::size_t channel, std::span<const Node> nodes) const {
        std::vector<Bins> zeros;
        for (const Node& node : nodes)
            zeros.push_back(row(node.trial.coherent, channel).fresh - static_cast<Bins>(tree_.lag));
        return zeros;
    }

    // As zeros_of_rows(), for a group of channels. Nodes use the same sum if their sweeps across the group round to the
    // same number of bins.
    std::vector<Bins> zeros_of_sums(IndexRange channels, double delay, double nodes_delay, std::span<const Node> nodes,
                                    std::size_t level) {
        const double sweep = channels_[channels.end - 1].delay - channels_[channels.first].delay;
        const auto context = static_cast<Bins>(level == 0 ? octave_.context_bins() : 0);
        std::vector<Node> sums;
        std::vector<std::size_t> chosen;
        for (const Node& node : nodes) {
            const double dm = sweep > 0 ? to_double(shift(node.trial.dm, sweep)) * to_double(octave_.bin) / sweep : 0;
            const Bins later = shift(node.trial.dm, delay - nodes_delay);
            if (sums.empty() || sums.back().trial.dm != dm || sums.back().trial.coherent != node.trial.coherent)
                sums.push_back({{dm, node.trial.coherent}, node.first + later, node.end + later});
            sums.back().first = std::min(sums.back().first, node.first + later - context);
            sums.back().end = std::max(sums.back().end, node.end + later + context);
            chosen.push_back(sums.size() - 1);
        }
        add_sums(channels, delay, sums, level + 1);
        std::vector<Bins> zeros;
        for (const std::size_t index : chosen)
            zeros.push_back(sums[index].sum.first - sums[index].first);
        return zeros;
    }

    const DmPlan& plan_;
    const std::vector<Channel>& channels_;
    const Octave& octave_;
    std::uint64_t& used_;
    Tree tree_;
    std::vector<std::vector<Sum>> levels_; // of the batch in hand, the series first
};

} // namespace

DedispersionTables::DedispersionTables(const DmPlan& plan) {
    const std::size_t channels = plan.band.channels.size();
    std::uint64_t used = address(std::uint64_t{plan.coherent_dms()} * channels * plan.chunk_bins());
    std::vector<TreeBuilder> builders;
    builders.reserve(plan.octaves.size());
    for (const Octave& octave : plan.octaves) {
        const TreeBuilder* const before = builders.empty() ? nullptr : &builders.back();
        builders.emplace_back(plan, octave, used).add_rows([&](std::size_t coherent, std::size_t channel) {
            return before != nullptr ? before->row(coherent, channel).fresh
                                     : address((coherent * channels + channel) * plan.chunk_bins());
        });
    }
    first_sum = arena_size = used;
    for (TreeBuilder& builder : builders) {
        arena_size = std::max(arena_size, builder.add_batches(first_sum));
        trees.push_back(builder.take());
    }
}

} // namespace ozma::dispersed
