#include "pipeline/search/pulse/pictures/draw.hpp"

#include "pipeline/search/pulse/pictures/pulses.hpp"

namespace ozma::pulse {

std::vector<Picture> draw(const PictureContext& context, const SearchResult& result,
                          std::span<const std::size_t> rows) {
    constexpr double picture_passes = 6; // over the samples; cheap beside the search itself
    pictures::Budget budget(context, result.axes, picture_passes);
    std::vector<Picture> drawn;
    std::vector<std::size_t> brief; // the pictures of single pulses in stored spectra, each too little work to share
    std::uint64_t thread_bytes = 1;
    const auto make = [&](const PictureContext& own, std::size_t index) {
        const std::size_t row = drawn[index].candidate;
        const Candidate& candidate = result.candidates[row];
        drawn[index] = (candidate.kind == Kind::periodic ? pictures::fold_picture : pictures::pulse_picture)(
            pictures::run_holding(own, result.axes, candidate), candidate);
        drawn[index].candidate = row;
    };
    for (const std::size_t row : rows) {
        const Candidate& candidate = result.candidates[row];
        const pictures::PulseRun run = pictures::run_holding(context, result.axes, candidate);
        const bool folded = candidate.kind == Kind::periodic;
        const pictures::Effort effort = (folded ? pictures::fold_effort : pictures::pulse_effort)(run, candidate);
        if (!budget.allows(candidate.kind, effort))
            continue;
        drawn.emplace_back().candidate = row;
        if (folded || !run.band.stored) {
            make(context, drawn.size() - 1);
        } else {
            brief.push_back(drawn.size() - 1);
            thread_bytes = std::max(thread_bytes, 2 * effort.thread_bytes);
        }
    }
    if (brief.empty())
        return drawn;
    const std::size_t threads = context.parallelism(thread_bytes).threads;
    SearchSettings shared = context.settings;
    shared.execution.threads = std::max<std::size_t>(threads / brief.size(), 1);
    run_all(brief.size(), threads, [&](std::size_t i) { make({context.recording, shared, context.noise}, brief[i]); });
    return drawn;
}

} // namespace ozma::pulse
