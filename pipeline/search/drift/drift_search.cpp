#include "pipeline/search/drift/drift_search.hpp"

#include "pipeline/search/drift/candidates.hpp"
#include "pipeline/search/drift/loader.hpp"
#include "pipeline/search/drift/picker.hpp"
#include "pipeline/search/drift/resources.hpp"
#include "pipeline/search/survey.hpp"

#include <fmt/core.h>

namespace ozma::drift {
namespace {

// Moves a window up the band, through one segment at a time.
class Sweeper {
public:
    Sweeper(const Plan& plan, Plane& plane, Loader& loader, const Resources& resources, const Observer& observer)
        : plan_(plan), plane_(plane), loader_(loader), capacity_(static_cast<Column>(resources.capacity)),
          threads_(resources.cores), observer_(observer), borders_(loader.tile_borders()) {
        borders_.back() += plan.margin;
    }

    // Returns false if it gave up on some signals.
    bool search(std::size_t segment, CandidateList& candidates) {
        Coverage coverage(plan_);
        bool complete = true;
        Column filled = -plan_.margin; // what lies before this has been read, though perhaps set aside
        Columns window{filled, filled};
        plane_.move_to(window);
        while (window.end < borders_.back()) {
            const auto load = [&](Column end) {
                loader_.load(segment, {filled, end}, coverage, [&](double share) { report(segment, end, share); });
                filled = end;
            };
            const auto next_border = std::ranges::upper_bound(borders_, window.end);
            const auto last_border = std::ranges::upper_bound(borders_, window.first + capacity_);
            if (next_border >= last_border && filled == window.end && plane_.set_aside({filled, *next_border}))
                load(*next_border);
            window.end = filled > window.end         ? std::min(filled, window.first + capacity_)
                         : next_border < last_border ? *(last_border - 1)
                                                     : window.first + capacity_;
            plane_.move_to(window);
            coverage.drop_before(window.first);
            if (filled < window.end)
                load(window.end);

            // Tracks near the end of a sweep may be ghosts of a signal beyond it, so the next sweep overlaps it.
            Sweep sweep{
                {window.first + plan_.margin, round_down(window.end - plan_.margin, plan_.alignment)}, {}, threads_};
            if (window.end < borders_.back())
                sweep.next_first = std::max(sweep.starts.first, sweep.starts.end - 4 * plan_.margin);
            if (!sweep.starts.empty())
                complete &= pick_signals(plane_, plan_, coverage, sweep,
                                         [&](const Signal& signal) { candidates.add(signal, segment); });
            window.first = sweep.next_first.value_or(0) - plan_.margin;
            searched_ = window.end;
            report(segment, filled, 1);
        }
        candidates.end_segment();
        read_ = searched_ = 0;
        return complete;
    }

private:
    // The columns from those read so far up to `end` are read by this `share`.
    void report(std::size_t segment, Column end, double share) {
        const double reading = plan_.stored() ? 0.5 : 0.8;
        const double columns = reading * std::lerp(real(read_), real(end), share) + (1 - reading) * real(searched_);
        observer_.progress((real(segment) + std::max(columns, 0.0) / real(borders_.back())) /
                           real(plan_.segments.size()));
        read_ = share == 1 ? end : read_;
    }

    const Plan& plan_;
    Plane& plane_;
    Loader& loader_;
    Column capacity_;
    std::size_t threads_;
    const Observer& observer_;
    std::vector<Column> borders_;
    Column read_ = 0;
    Column searched_ = 0;
};

std::vector<std::string> warnings_of(const Plan& plan, const SearchSettings& settings) {
    std::vector<std::string> warnings;
    if (plan.max_drift_hz_per_s < settings.drift.max_hz_per_s.value_or(default_max_drift_hz_per_s))
        warnings.push_back(
            fmt::format("drift is searched only to ±{:.3g} Hz/s: a faster signal would {}", plan.max_drift_hz_per_s,
                        plan.stored() ? "be smeared too far, or cross the band too soon" : "cross the band too soon"));
    if (plan.cut_for_memory)
        warnings.push_back(
            fmt::format("tracks are summed in {} parts of {:.4g} s, which costs sensitivity; a larger --memory or "
                        "a lower --max-drift makes them longer",
                        plan.segments.size(), real(plan.rows) * plan.row_s()));
    return warnings;
}

// Says where a candidate lies in the result's mean spectrum and in the recording.
void place(Candidate& candidate, const Axes& fine, const SearchResult& result) {
    const Axes& axes = result.axes;
    const std::size_t channels = axes.recording().plane_channels;
    candidate.fine_bin = candidate.bin;
    candidate.subband =
        axes.lane_like(fine.lane_of(candidate.subband)).value() * channels + candidate.subband % channels;
    const double bin =
        (candidate.frequency_hz - axes.frequency_hz(candidate.subband, 0)) / axes.bin_step_hz(candidate.subband);
    candidate.bin =
        static_cast<std::size_t>(std::clamp(std::round(bin), 0.0, real(axes.bins() - 1))) / result.merged_bins;
    const auto spectrum_at = [&](double time_s) {
        return static_cast<std::uint64_t>(std::llround((time_s - fine.start_s()) / fine.spectrum_s()));
    };
    candidate.first_sample = fine.first_sample_of(spectrum_at(candidate.time_s));
    candidate.end_sample =
        fine.first_sample_of(spectrum_at(candidate.time_s + *candidate.width_s) - 1) + fine.fft_size();
}

Outcome outcome_of(const Plan& plan, std::vector<Candidate> left_out) {
    const Axes& axes = plan.axes;
    std::vector<Interval> bands_hz;
    for (const Layout::Piece& piece : plan.layout.pieces()) {
        const auto hz_at = [&](Column column) {
            return axes.frequency_hz(piece.subband, 0) +
                   (real(column - piece.origin) - 0.5) / real(plan.bin_columns) * axes.bin_step_hz(piece.subband);
        };
        const auto [low, high] = std::minmax({hz_at(piece.columns.first), hz_at(piece.columns.end)});
        bands_hz.push_back({low, high});
    }
    return {.resolution_hz = plan.bin_hz(),
            .spectrum_s = axes.spectrum_s(),
            .smeared = plan.stored(),
            .max_drift_hz_per_s = plan.max_drift_hz_per_s,
            .start_s = axes.start_s(),
            .duration_s = real(axes.end_spectrum()) * axes.spectrum_s(),
            .threshold_snr = plan.threshold_snr(),
            .bands_hz = std::move(bands_hz),
            .left_out = std::move(left_out)};
}

} // namespace

SearchResult search_drift(std::unique_ptr<Backend> backend, const Recording& recording, const Axes& axes,
                          SearchSettings settings, const std::optional<StoredNoise>& noise, const Observer& observer) {
    const bool peaks = settings.has(Search::peaks);
    settings.false_alarms /= peaks ? 2 : 1;
    const Plan plan =
        naming(recording.info.name, [&] { return Plan(fine_axes(recording.info, settings), settings, noise); });
    const Tiling tiling(axes, tile_shape(axes, plan, peaks));
    const std::size_t tile_columns = tiling.shape().lanes * recording.info.plane_channels *
                                     (plan.axes.bins() * plan.bin_columns + 2 * static_cast<std::size_t>(plan.margin));
    const Resources resources =
        share_memory(plan, survey_needs(axes, tiling, settings), tile_columns, *backend, settings.machine, observer);
    std::ranges::for_each(plan.description(), observer.notice);
    std::vector<std::string> warnings = warnings_of(plan, settings);
    std::ranges::for_each(warnings, observer.warning);

    const std::unique_ptr<Survey> survey = make_survey(axes, tiling, settings, noise);
    if (!noise)
        backend = distrusted(std::move(backend), {&survey->engine_spec(), 1}, settings.machine);
    const std::unique_ptr<Plane> plane = make_plane(plan, resources, *backend, settings.machine);

    const auto start = std::chrono::steady_clock::now();
    observer.progress(0);
    Loader loader({recording, axes, tiling, *survey, *backend, plan, *plane, noise}, resources.parallelism);
    Sweeper sweeper(plan, *plane, loader, resources, observer);
    CandidateList candidates(plan, settings);
    bool complete = true;
    for (std::size_t segment = 0; segment < plan.segments.size(); ++segment)
        complete &= sweeper.search(segment, candidates);
    loader.load_the_rest();
    plane->finish();

    SearchResult result = survey->finish(resources.parallelism);
    CandidateList::Sorted found = candidates.finish();
    for (std::vector<Candidate>* const list : {&found.reported, &found.left_out})
        for (Candidate& candidate : *list)
            place(candidate, plan.axes, result);
    result.candidates.insert(result.candidates.end(), found.reported.begin(), found.reported.end());
    result.drift = outcome_of(plan, std::move(found.left_out));
    result.truncated = result.truncated || candidates.overflowed();
    if (!complete)
        result.warnings.emplace_back("some of the band is so crowded that weaker drifting signals there were left out");
    conclude(result, {recording, *backend, settings, noise, start}, observer);
    result.warnings.insert(result.warnings.begin(), warnings.begin(), warnings.end());
    return result;
}

} // namespace ozma::drift
