#include "pipeline/stages/condition/loudness.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/condition/spectra_values.hpp"
#include "pipeline/stages/noise/local_noise.hpp"

#include <numeric>

namespace ozma::dispersed {
namespace {

struct Squares {
    float changes = 0;
    float lows = 0;
    float count = 0;

    Squares& operator+=(const Squares& other) {
        return *this = {changes + other.changes, lows + other.lows, count + other.count};
    }
};

// Of those that hold data, or 0 if none does.
float usual_count(std::span<const Squares> cells) {
    std::vector<float> counts;
    for (const Squares& cell : cells)
        if (cell.count > 0)
            counts.push_back(cell.count);
    return counts.empty() ? 0 : median(counts);
}

// Each cell's variance over the usual one, or 1 where that is not clearly different.
std::vector<float> relative_variances(std::span<const Squares> cells) {
    // For Gaussian noise, the two measures have variances of 3 and 5 a value. The noise model half believes a
    // difference of 3.75 errors, and that is put at 6 sigma, or at a fifth if that is more.
    const float count = usual_count(cells);
    const float error = std::log1p(std::max(0.2F, 6 * std::sqrt(4 / count))) / 2 / 3.75F;
    const auto weights_by = [&](auto variance_of) {
        std::vector<float> deviations;
        for (const Squares& cell : cells)
            deviations.push_back(2 * cell.count > count ? std::sqrt(variance_of(cell)) : 0);
        std::vector<float> weights = loudness_weights(deviations, cells.size(), error);
        std::ranges::replace(weights, 0.0F, 1.0F); // blank or constant
        return weights;
    };
    const std::vector<float> changes = weights_by([](const Squares& cell) { return cell.changes / cell.count; });
    const std::vector<float> lows = weights_by([](const Squares& cell) { return cell.lows / cell.count; });
    // Upside down, a quiet cell is loud, and its weight is its relative variance.
    const std::vector<float> quiet = weights_by([](const Squares& cell) { return cell.count / cell.changes; });
    std::vector<float> variances;
    for (std::size_t i = 0; i < cells.size(); ++i) // a cell at the end of a quiet stretch is partly loud
        variances.push_back(std::max(changes[i], lows[i]) < 1 ? 1 / changes[i]
                                                              : std::max({quiet[i - (i > 0 ? 1 : 0)], quiet[i],
                                                                          quiet[std::min(i + 1, cells.size() - 1)]}));
    return variances;
}

// relative_variances() for each block, once the blocks are pooled into cells of at least so many values.
std::vector<float> pooled_variances(std::span<const Squares> blocks, float fewest_values) {
    constexpr std::size_t fewest_cells = 5;
    std::vector<float> variances(blocks.size(), 1);
    const auto count =
        static_cast<std::size_t>(to_double(blocks.size()) * std::min(usual_count(blocks) / fewest_values, 1.0F));
    if (count < fewest_cells)
        return variances;
    const auto first_block = [&](std::size_t cell) { return blocks.size() * cell / count; };
    std::vector<Squares> cells(count);
    for (std::size_t cell = 0; cell < count; ++cell)
        for (std::size_t block = first_block(cell); block < first_block(cell + 1); ++block)
            cells[cell] += blocks[block];
    const std::vector<float> own = relative_variances(cells);
    for (std::size_t cell = 0; cell < count; ++cell)
        std::fill(&variances[first_block(cell)], variances.data() + first_block(cell + 1), own[cell]);
    return variances;
}

// Small cells place a strong change closely. Large ones show a slight change, and count where the small ones that they
// hold do not explain them.
bool is_unexplained(float large, float mean_of_small) {
    return large > 1 ? mean_of_small < (1 + large) / 2 : mean_of_small > (1 + large) / 2;
}

std::vector<float> block_variances(std::span<const Squares> blocks) {
    std::vector<float> fine = pooled_variances(blocks, 256);
    const std::vector<float> coarse = pooled_variances(blocks, 4096);
    for (std::size_t first = 0, end = 0; first < fine.size(); first = end) {
        for (end = first + 1; end < fine.size() && coarse[end] == coarse[first];)
            ++end;
        const std::span own = std::span(fine).subspan(first, end - first);
        if (is_unexplained(coarse[first], std::reduce(own.begin(), own.end()) / static_cast<float>(own.size())))
            std::ranges::replace(own, 1.0F, coarse[first]);
    }
    return fine;
}

} // namespace

std::vector<UnevenStretch> uneven_stretches(std::span<const float> squares, std::size_t channels) {
    const std::size_t parts = std::min(channels, max_loudness_parts);
    std::vector<Squares> band(squares.size() / 3 / parts);
    std::vector<std::vector<float>> by_part;
    for (std::size_t part = 0; part < parts; ++part) {
        std::vector<Squares> blocks;
        for (std::size_t at = 3 * part; at < squares.size(); at += 3 * parts)
            blocks.push_back({squares[at], squares[at + 1], squares[at + 2]});
        add_to(band, blocks);
        by_part.push_back(block_variances(blocks));
    }
    const std::vector<float> whole = block_variances(band);

    std::vector<UnevenStretch> stretches;
    for (std::size_t block = 0; block < whole.size(); ++block) {
        float in_parts = 0;
        for (const std::vector<float>& own : by_part)
            in_parts += own[block] / static_cast<float>(parts);
        const float otherwise = is_unexplained(whole[block], in_parts) ? whole[block] : 1;
        for (std::size_t part = 0; part < parts; ++part)
            if (const float variance = by_part[part][block] != 1 ? by_part[part][block] : otherwise; variance != 1)
                stretches.push_back({{block * loudness_block, (block + 1) * loudness_block},
                                     part_of_band(channels, part, parts),
                                     variance});
    }
    return stretches;
}

} // namespace ozma::dispersed
