#include "pipeline/result/strongest.hpp"

#include <fmt/core.h>

#include <tuple>

namespace ozma {
namespace {

bool is_more_significant(const Candidate& a, const Candidate& b) {
    return std::tie(b.sigma, a.channel, a.time_s, a.bin, a.kind, a.frequency_hz) <
           std::tie(a.sigma, b.channel, b.time_s, b.bin, b.kind, b.frequency_hz);
}

} // namespace

bool keep_strongest(std::vector<Candidate>& candidates, std::size_t most) {
    std::ranges::stable_sort(candidates, is_more_significant);
    const bool more = candidates.size() > most;
    candidates.resize(std::min(candidates.size(), most));
    return more;
}

void note_too_many_candidates(SearchResult& result, std::size_t most) {
    result.truncated = true;
    result.warnings.push_back(fmt::format(
        "there were more than {} candidates, and only the strongest are kept; raise --max-candidates for the rest",
        most));
}

} // namespace ozma
