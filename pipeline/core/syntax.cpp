#include "pipeline/core/syntax.hpp"

#include "pipeline/core/names.hpp"

#include <numeric>
#include <utility>

namespace ozma {
namespace {

// How many letters must be added, dropped or changed.
std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 1; i < row.size(); ++i)
            diagonal =
                std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == b[i - 1] ? 0 : 1)}));
    }
    return row.back();
}

} // namespace

// A name that holds the whole word, as sample_rate does rate, comes before any that is merely spelt like it. Two
// letters are no slip in a short word: they turn rate into site.
std::string nearest_name(std::string_view unknown, const Words& names) {
    const std::string word = lower_case(unknown.substr(0, 64));
    const std::size_t most_slips = word.size() > 4 ? 2 : 1;
    return std::ranges::min(names, {}, [&](const std::string& name) {
        const std::size_t distance = edit_distance(word, name);
        return std::pair(distance > most_slips && name.find(word) == std::string::npos, distance);
    });
}

} // namespace ozma
