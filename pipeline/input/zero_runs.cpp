#include "pipeline/input/zero_runs.hpp"

#include <cstring>

namespace ozma {
namespace {

constexpr std::size_t word_bytes = sizeof(std::uint64_t);
constexpr std::size_t longest_clipping_bytes = 4096;

bool is_zero_word(std::span<const std::byte> bytes, std::size_t at) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[at], word_bytes);
    return word == 0;
}

// A clipped signal has many zero bytes beside the run too: one of I and Q reaches the lowest code well before the
// other, and leaves it later.
bool is_clipping(std::span<const std::byte> bytes, const Gap& run) {
    constexpr std::size_t side_bytes = 32;
    const auto half_zero = [](std::span<const std::byte> side) {
        return 3 * static_cast<std::size_t>(std::ranges::count(side, std::byte{0})) >= side.size();
    };
    return run.end - run.begin < longest_clipping_bytes &&
           half_zero(bytes.first(run.begin).last(std::min(run.begin, side_bytes))) &&
           half_zero(bytes.subspan(run.end, std::min(bytes.size() - run.end, side_bytes)));
}

} // namespace

// Tests one word in every `step` bytes, and measures a run only where that word is zero. With fewer bits the lowest
// code stands out less, so longer runs are harmless.
std::vector<Gap> find_zero_runs(std::span<const std::byte> bytes, unsigned bits) {
    const std::size_t step = bits == 1 ? 128 : (bits == 2 ? 64 : 32);
    std::vector<Gap> runs;
    for (std::size_t at = 0; at + word_bytes <= bytes.size(); at += step) {
        if (!is_zero_word(bytes, at))
            continue;
        Gap run{0, at, at}; // in whole words, since noise has single zero bytes too
        while (run.begin > 0 && is_zero_word(bytes, run.begin - word_bytes))
            run.begin -= word_bytes;
        while (run.end + word_bytes <= bytes.size() && is_zero_word(bytes, run.end))
            run.end += word_bytes;
        if (run.end - run.begin >= step && !(bits >= 8 && is_clipping(bytes, run)))
            runs.push_back(run);
        at = (run.end - 1) / step * step;
    }
    return runs;
}

} // namespace ozma
