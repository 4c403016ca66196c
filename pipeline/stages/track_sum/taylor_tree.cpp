#include "pipeline/stages/track_sum/taylor_tree.hpp"

#include "pipeline/core/number.hpp"

#include <algorithm>
#include <map>

namespace ozma::drift {
namespace {

// The most blocks that a stage aims to join. Each stage rounds a track to whole columns again and writes all sums to
// memory, so a few wide stages beat many narrow ones.
constexpr double most_radix = 11;

// A result: the sum over one block of rows, along the slope `step` / its rows.
struct Key {
    std::size_t block = 0;
    std::int64_t step = 0;

    bool operator<(const Key& other) const { return std::pair(block, step) < std::pair(other.block, other.step); }
};

// The range of columns, relative to a track's start, at which the next stage reads a result in its block's middle.
// `row` is the result's index in its stage.
struct Need {
    std::int64_t lowest = 0;
    std::int64_t highest = 0;
    std::int32_t row = 0;
};

using Results = std::map<Key, Need>;

// The rows, cut into `count` nearly equal blocks.
struct Blocks {
    std::size_t rows;
    std::size_t count;

    [[nodiscard]] std::size_t first(std::size_t block) const { return block * rows / count; }
    [[nodiscard]] double size(std::size_t block) const { return to_double(first(block + 1) - first(block)); }
    [[nodiscard]] double middle(std::size_t block) const { return to_double(first(block)) + (size(block) - 1) / 2; }
};

// Calls `use(result, part, column)` for each of the shorter blocks that each result adds up.
template <typename Use>
void for_each_part(const Results& results, Blocks wholes, Blocks parts, Use use) {
    std::size_t index = 0;
    for (const auto& [key, need] : results) {
        const double slope = to_double(key.step) / wholes.size(key.block);
        const double anchor = wholes.count == 1 ? 0 : wholes.middle(key.block); // a whole track goes by its start
        for (std::size_t part = key.block * parts.count / wholes.count;
             part < (key.block + 1) * parts.count / wholes.count; ++part)
            use(index, Key{part, parts.count == parts.rows ? 0 : std::llround(slope * parts.size(part))},
                need.lowest + std::llround(slope * (parts.middle(part) - anchor)));
        ++index;
    }
}

} // namespace

// The tables are built from the last stage back to the first, so each stage computes only what the next one reads.
TaylorTree::TaylorTree(std::size_t rows, double lowest_slope, double highest_slope) {
    Results results;
    for (std::int64_t step = std::llround(lowest_slope * to_double(rows));
         step <= std::llround(highest_slope * to_double(rows)); ++step) {
        results[{0, step}] = {};
        slopes.push_back(to_double(step) / to_double(rows));
    }

    stages.resize(
        static_cast<std::size_t>(std::max(1.0, std::ceil(std::log(to_double(rows)) / std::log(most_radix) - 1e-9))));
    Blocks wholes{rows, 1};
    for (std::size_t left = stages.size(); left > 0; --left) {
        const auto radix = std::lround(std::pow(to_double(rows) / to_double(wholes.count), 1 / to_double(left)));
        const bool of_rows = left == 1;
        const Blocks parts{rows, of_rows ? rows : wholes.count * static_cast<std::size_t>(radix)};
        Stage& stage = stages[left - 1];

        Results inputs;
        for_each_part(results, wholes, parts, [&](std::size_t, Key part, std::int64_t column) {
            Need& need = inputs.try_emplace(part, Need{column, column}).first->second;
            need = {std::min(need.lowest, column), std::max(need.highest, column)};
        });
        std::int32_t row = 0;
        for (auto& [key, need] : inputs) {
            need.row = row++;
            if (of_rows)
                need.lowest = 0;
            else
                stages[left - 2].extra_columns =
                    std::max(stages[left - 2].extra_columns,
                             stage.extra_columns + static_cast<std::size_t>(need.highest - need.lowest));
        }
        stage.first_terms.resize(results.size() + 1);
        for_each_part(results, wholes, parts, [&](std::size_t result, Key part, std::int64_t column) {
            const Need& input = inputs.at(part);
            stage.terms.push_back({input.row, static_cast<std::int32_t>(column - input.lowest)});
            stage.first_terms[result + 1] = static_cast<std::uint32_t>(stage.terms.size());
        });
        results = std::move(inputs);
        wholes = parts;
    }
}

std::size_t TaylorTree::stage_floats(std::size_t strip_columns) const {
    std::size_t floats = 0;
    for (std::size_t i = 0; i + 1 < stages.size(); ++i)
        floats = std::max(floats, stages[i].results() * (strip_columns + stages[i].extra_columns));
    return floats;
}

std::size_t TaylorTree::additions() const {
    std::size_t count = 0;
    for (const Stage& stage : stages)
        count += stage.terms.size();
    return count;
}

} // namespace ozma::drift
