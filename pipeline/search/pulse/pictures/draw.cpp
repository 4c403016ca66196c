#include "pipeline/search/pulse/pictures/draw.hpp"

#include "pipeline/search/pulse/pictures/folds.hpp"
#include "pipeline/search/pulse/pictures/pulses.hpp"

namespace ozma::pulse {
namespace {

std::vector<Picture> draw_pulses(const PictureContext& context, const SearchResult& result,
                                 std::span<const std::size_t> rows, std::uint64_t thread_bytes) {
    // A pulse in stored spectra is too little work to share, so several are drawn at once.
    const bool is_brief = result.axes.recording().spectra && !rows.empty();
    const std::size_t threads = is_brief ? context.parallelism(2 * thread_bytes).threads : 1;
    SearchSettings shared = context.settings;
    if (is_brief)
        shared.execution.threads = std::max<std::size_t>(threads / rows.size(), 1);
    const PictureContext own{context.recording, shared, context.noise};
    std::vector<Picture> drawn(rows.size());
    run_all(rows.size(), threads, [&](std::size_t i) {
        const Candidate& pulse = result.candidates[rows[i]];
        drawn[i] = pictures::pulse_picture(pictures::run_holding(own, result.axes, pulse), pulse);
        drawn[i].candidate = rows[i];
    });
    return drawn;
}

} // namespace

std::vector<Picture> draw(const PictureContext& context, const SearchResult& result,
                          std::span<const std::size_t> rows) {
    constexpr double picture_passes = 6; // over the samples; cheap beside the search itself
    pictures::Budget budget(context, result.axes, picture_passes);
    pictures::Folds folds(context, result.axes, result.candidates);
    std::vector<std::size_t> pulses;
    std::uint64_t thread_bytes = 1;
    for (const std::size_t row : rows) {
        const Candidate& candidate = result.candidates[row];
        if (candidate.kind == Kind::periodic) {
            folds.add(row, budget);
        } else if (const pictures::Effort effort =
                       pictures::pulse_effort(pictures::run_holding(context, result.axes, candidate), candidate);
                   budget.allows(candidate.kind, effort)) {
            pulses.push_back(row);
            thread_bytes = std::max(thread_bytes, effort.thread_bytes);
        }
    }
    std::vector<Picture> drawn = draw_pulses(context, result, pulses, thread_bytes);
    std::ranges::move(folds.draw(), std::back_inserter(drawn));
    return drawn;
}

} // namespace ozma::pulse
