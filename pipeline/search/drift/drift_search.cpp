#include "pipeline/search/drift/drift_search.hpp"

#include "pipeline/core/statistics.hpp"
#include "pipeline/result/places.hpp"
#include "pipeline/result/strongest.hpp"
#include "pipeline/search/drift/sweeper.hpp"

#include <fmt/core.h>

namespace ozma::drift {
namespace {

std::vector<std::string> warnings_of(const TrackPlan& plan, const SearchSettings& settings) {
    std::vector<std::string> warnings;
    if (plan.max_drift_hz_per_s < settings.drift.max_hz_per_s.value_or(default_max_drift_hz_per_s))
        warnings.push_back(
            fmt::format("drift is searched only to ±{:.3g} Hz/s: a faster signal would {}", plan.max_drift_hz_per_s,
                        plan.stored() ? "be smeared too far, or cross the band too soon" : "cross the band too soon"));
    if (plan.cut_for_memory)
        warnings.push_back(
            fmt::format("tracks are summed in {} parts of {:.4g} s, which costs sensitivity; a larger --memory or "
                        "a lower --max-drift makes them longer",
                        plan.segments.size(), to_double(plan.rows) * plan.row_s()));
    return warnings;
}

// Says where a candidate lies in the result's mean spectrum and in the recording.
void place(Candidate& candidate, const Axes& fine, const SearchResult& result) {
    const Axes& axes = result.axes;
    const std::size_t channels = axes.recording().group_channels;
    candidate.fine_bin = candidate.bin;
    candidate.subband =
        axes.lane_like(fine.lane_of(candidate.subband)).value() * channels + candidate.subband % channels;
    candidate.bin = nearest_bin(axes, bin_at(axes, candidate.subband, candidate.frequency_hz)) / result.merged_bins;
    const auto spectrum_at = [&](double time_s) {
        return static_cast<std::uint64_t>(std::llround((time_s - fine.start_s()) / fine.spectrum_s()));
    };
    candidate.first_sample = fine.first_sample_of(spectrum_at(candidate.time_s));
    candidate.end_sample =
        fine.first_sample_of(spectrum_at(candidate.time_s + *candidate.width_s) - 1) + fine.fft_size();
}

Outcome outcome_of(const TrackPlan& plan, std::vector<Candidate> left_out, const Digest& digest) {
    const Axes& axes = plan.axes;
    std::vector<Interval> bands_hz;
    for (const ColumnLayout::Piece& piece : plan.layout.pieces()) {
        const auto hz_at = [&](Column column) {
            return axes.frequency_hz(piece.subband, 0) + (to_double(column - piece.origin) - 0.5) /
                                                             to_double(plan.bin_columns) *
                                                             axes.bin_step_hz(piece.subband);
        };
        const auto [low, high] = std::minmax({hz_at(piece.columns.first), hz_at(piece.columns.end)});
        bands_hz.push_back({low, high});
    }
    return {.resolution_hz = plan.bin_hz(),
            .spectrum_s = axes.spectrum_s(),
            .smeared = plan.stored(),
            .max_drift_hz_per_s = plan.max_drift_hz_per_s,
            .start_s = axes.start_s(),
            .duration_s = to_double(axes.end_spectrum()) * axes.spectrum_s(),
            .track_s = to_double(plan.rows) * plan.row_s(),
            .threshold_snr = plan.threshold_snr(),
            .bands_hz = std::move(bands_hz),
            .left_out = std::move(left_out),
            .digest = digest};
}

class DriftPass final : public Pass {
public:
    DriftPass(const Recording& recording, const SurveyPlan& survey, TrackPlan plan)
        : recording_(recording), survey_(survey), plan_(std::move(plan)), map_(plan_, survey) {}

    [[nodiscard]] Traits traits() const override {
        return {.uses_device = !plan_.stored(),
                .way_to_less_time = plan_.stored() ? "lower --max-drift, or search less with --frequency-range"
                                                   : "lower --max-drift or raise --resolution"};
    }

    void check_resources(const Backend& backend, const ExecutionOptions& execution, Part /*part*/) const override {
        share_memory(plan_, survey_, backend, execution, {});
    }

    [[nodiscard]] double host_steps(bool has_gpu) const override {
        return has_gpu ? 0 : plan_.additions() + plan_.ffts() * spectrum_steps(plan_.axes.fft_size());
    }

    [[nodiscard]] std::vector<std::string> notices() const override { return plan_.description(); }
    [[nodiscard]] std::vector<std::string> warnings() const override { return warnings_of(plan_, survey_.settings); }

    [[nodiscard]] std::string cut_by(std::size_t parts) const override {
        const std::string band = plan_.layout.pieces().size() >= parts ? "channel" : "frequency";
        return plan_.segments.size() % parts == 0 ? "time" : (plan_.segments.size() == 1 ? band : "time and " + band);
    }

    [[nodiscard]] std::string identity() const override { return fmt::format("tracks of {} rows", plan_.rows); }

    void add_extents(Part part, Extents& extents) const override {
        for (const WorkRange& share : WorkRange::of(plan_, part))
            for (const std::uint64_t index : map_.tiles_for(share.segment, share.read))
                survey_.add_extent(index, extents);
        for (const std::uint64_t index : map_.surveyed_by(part))
            survey_.add_extent(index, extents);
    }

    void scan(std::shared_ptr<Backend> backend, Work& work) const override {
        const Resources resources = share_memory(plan_, survey_, *backend, work.execution, work.observer);
        announce(*this, work.observer);
        const std::unique_ptr<Survey> survey = survey_.make(work.findings.survey, work.part);
        if (!survey_.noise)
            backend = distrusted(std::move(backend), {&survey_.spec, 1}, work.execution);
        const std::unique_ptr<PowerWindow> power_window = make_power_window(plan_, resources, *backend, work.execution);
        work.start_clock();
        Sweeper({recording_, survey_, map_, *survey, *backend, plan_, *power_window}, resources, work).run();
    }

    void merge(JobFindings& all, const JobFindings& own, Part /*part*/) const override {
        CandidateList candidates(plan_, survey_.settings, all.drift);
        for (const Entry& entry : own.drift.loose) {
            require_valid(is_valid(entry));
            candidates.add(entry);
        }
        all.drift.overflowed = all.drift.overflowed || own.drift.overflowed;
        all.drift.crowded = all.drift.crowded || own.drift.crowded;
        all.drift.digest.add(own.drift.digest);
    }

    void conclude(JobFindings& findings, SearchResult& result) const override {
        CandidateList::Sorted found = CandidateList(plan_, survey_.settings, findings.drift).finish();
        for (std::vector<Candidate>* const list : {&found.reported, &found.left_out})
            for (Candidate& candidate : *list)
                place(candidate, plan_.axes, result);
        result.candidates.insert(result.candidates.end(), found.reported.begin(), found.reported.end());
        result.drift = outcome_of(plan_, std::move(found.left_out), findings.drift.digest);
        result.threshold_sigmas[Kind::drift] = sigma_of(plan_.log_chance);
        if (findings.drift.overflowed)
            note_too_many_candidates(result, survey_.settings.max_candidates);
        if (findings.drift.crowded)
            result.warnings.emplace_back(
                "some of the band is so crowded that weaker drifting signals there were left out");
    }

private:
    [[nodiscard]] bool is_valid(const Entry& entry) const {
        const Candidate& found = entry.candidate;
        const double start_s = found.time_s - plan_.axes.start_s();
        const double width_s = found.width_s.value_or(0);
        return entry.segment < plan_.segments.size() && found.kind == Kind::drift &&
               found.subband < plan_.axes.subbands() && found.drift_hz_per_s && !found.dm &&
               std::isfinite(found.frequency_hz + *found.drift_hz_per_s + entry.sum.excess + entry.sum.gamma_shape()) &&
               start_s >= 0 && width_s > plan_.axes.spectrum_s() / 2 &&
               start_s + width_s < (to_double(plan_.axes.end_spectrum()) + 0.5) * plan_.axes.spectrum_s() &&
               entry.sum.mean > 0 && entry.sum.variance > 0;
    }

    const Recording& recording_;
    const SurveyPlan& survey_;
    TrackPlan plan_;
    TileMap map_;
};

} // namespace

std::unique_ptr<Pass> make_pass(const Recording& recording, const SurveyPlan& survey, TrackPlan plan) {
    return std::make_unique<DriftPass>(recording, survey, std::move(plan));
}

} // namespace ozma::drift
