#include "pipeline/stages/condition/loudness.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

#include <numeric>

namespace ozma::dispersed {
namespace {

constexpr std::size_t loudness_block = 16; // spectra

OZMA_VECTORIZED void add_squares(std::span<const float> spectrum, float* __restrict previous,
                                 float* __restrict differences, float* __restrict lows, float* __restrict counts) {
    const float* __restrict const values = spectrum.data();
    for (std::size_t c = 0; c < spectrum.size(); ++c) {
        const float live = values[c] * previous[c] != 0 ? 1 : 0;
        const float difference = live * (values[c] - previous[c]);
        const float low = (values[c] - std::abs(values[c])) / 2;
        differences[c] += difference * difference;
        lows[c] += low * low;
        counts[c] += live;
        previous[c] = values[c];
    }
}

} // namespace

Loudness::Loudness(std::span<const float> gains)
    : previous_(gains.size()), differences_(gains.size()), lows_(gains.size()), counts_(gains.size()) {
    const std::size_t parts = std::min<std::size_t>(gains.size(), 8);
    for (std::size_t part = 0; part < parts; ++part) {
        const IndexRange own =
            parts_.emplace_back(IndexRange{gains.size() * part / parts, gains.size() * (part + 1) / parts});
        live_.push_back(own.size() -
                        static_cast<std::size_t>(std::ranges::count(gains.subspan(own.first, own.size()), 0.0F)));
    }
}

void Loudness::add(std::span<const float> spectrum) {
    add_squares(spectrum, previous_.data(), differences_.data(), lows_.data(), counts_.data());
    if (++samples_ % loudness_block != 0)
        return;
    for (const IndexRange& part : parts_) {
        const auto taken = [&](std::vector<float>& sums) {
            const std::span own = std::span(sums).subspan(part.first, part.size());
            const float sum = std::reduce(own.begin(), own.end());
            std::ranges::fill(own, 0.0F);
            return sum;
        };
        blocks_.push_back({taken(differences_), taken(lows_), taken(counts_)});
    }
}

// Each block's variance in some parts of the band, or 1 where it is not clearly unusual. Blocks are pooled into cells.
std::vector<float> Loudness::variances(IndexRange parts, std::size_t fewest_values) const {
    constexpr std::size_t fewest_cells = 5;
    constexpr double slightest = 0.2;
    const std::size_t blocks = samples_ / loudness_block;
    const std::size_t block_values = loudness_block * std::reduce(&live_[parts.first], live_.data() + parts.end);
    std::vector<float> variances(blocks, 1);
    const std::size_t cells = std::min(blocks, blocks * block_values / fewest_values);
    if (cells < fewest_cells)
        return variances;
    const auto first_block = [&](std::size_t cell) { return blocks * cell / cells; };
    const auto sums_of = [&](float Squares::*measure) {
        std::vector<float> sums(cells);
        for (std::size_t cell = 0; cell < cells; ++cell)
            for (std::size_t block = first_block(cell); block < first_block(cell + 1); ++block)
                for (std::size_t part = parts.first; part < parts.end; ++part)
                    sums[cell] += blocks_[block * parts_.size() + part].*measure;
        return sums;
    };
    const std::vector<float> counts = sums_of(&Squares::count);
    const auto ratios_of = [&](float Squares::*measure) {
        std::vector<float> means = sums_of(measure);
        for (std::size_t cell = 0; cell < cells; ++cell)
            means[cell] /= std::max(counts[cell], 1.0F);
        std::vector<float> sorted = means;
        std::erase(sorted, 0.0F); // blank or constant
        const float usual = sorted.empty() ? 1 : median(sorted);
        for (float& mean : means)
            mean = mean > 0 ? mean / usual : 1;
        return means;
    };
    const std::vector<float> differences = ratios_of(&Squares::differences);
    const std::vector<float> lows = ratios_of(&Squares::lows);
    for (std::size_t cell = 0; cell < cells; ++cell) {
        // For Gaussian noise, the two measures have variances of 3 and 5 a value.
        const double limit = 1 + std::max(slightest, 6 * std::sqrt(4 / std::max(to_double(counts[cell]), 1.0)));
        // A cell at the end of a quiet stretch is partly loud, and must not be raised.
        const float quiet = std::max(
            {differences[cell - (cell > 0 ? 1 : 0)], differences[cell], differences[std::min(cell + 1, cells - 1)]});
        const bool is_loud = std::min(differences[cell], lows[cell]) > limit;
        if (is_loud || quiet * limit < 1)
            std::fill(&variances[first_block(cell)], variances.data() + first_block(cell + 1),
                      is_loud ? differences[cell] : quiet);
    }
    return variances;
}

std::vector<UnevenStretch> Loudness::stretches() const {
    // Small cells place a strong change closely. Large ones show a slight change, and count where the small ones that
    // they hold do not explain them.
    const auto is_unexplained = [](float large, float mean_of_small) {
        return large > 1 ? mean_of_small < (1 + large) / 2 : mean_of_small > (1 + large) / 2;
    };
    const auto at_both_sizes = [&](IndexRange parts) {
        std::vector<float> fine = variances(parts, 256);
        const std::vector<float> coarse = variances(parts, 4096);
        for (std::size_t first = 0, end = 0; first < fine.size(); first = end) {
            for (end = first + 1; end < fine.size() && coarse[end] == coarse[first];)
                ++end;
            const std::span own = std::span(fine).subspan(first, end - first);
            if (is_unexplained(coarse[first], std::reduce(own.begin(), own.end()) / static_cast<float>(own.size())))
                std::ranges::replace(own, 1.0F, coarse[first]);
        }
        return fine;
    };
    std::vector<std::vector<float>> by_part;
    for (std::size_t part = 0; part < parts_.size(); ++part)
        by_part.push_back(at_both_sizes({part, part + 1}));
    const std::vector<float> whole = at_both_sizes({0, parts_.size()});

    std::vector<UnevenStretch> stretches;
    for (std::size_t block = 0; block < whole.size(); ++block) {
        float in_parts = 0;
        for (const std::vector<float>& own : by_part)
            in_parts += own[block] / static_cast<float>(parts_.size());
        const float otherwise = is_unexplained(whole[block], in_parts) ? whole[block] : 1;
        for (std::size_t part = 0; part < parts_.size(); ++part)
            if (const float variance = by_part[part][block] != 1 ? by_part[part][block] : otherwise; variance != 1)
                stretches.push_back({{block * loudness_block, (block + 1) * loudness_block}, parts_[part], variance});
    }
    return stretches;
}

} // namespace ozma::dispersed
