#include "pipeline/search/pulse/schedule.hpp"

#include "pipeline/core/number.hpp"

namespace ozma::pulse {

Schedule::Schedule(const Recording& recording, const SurveyPlan& survey)
    : recording_(recording), survey_(survey), runs_(survey.axes, survey.settings.pulse),
      longest_(make_planned(*runs_.longest)) {
    for (std::size_t run = 0; run < runs_.all.size(); ++run) {
        first_chunks_.push_back(first_chunks_.back() +
                                (runs_.all[run] == runs_.longest ? longest_->plan.chunks() : plan_of(run).chunks()));
        first_samples_.push_back(first_samples_.back() + runs_.all[run]->samples);
    }
}

dispersed::DmPlan Schedule::plan_of(std::size_t run) const {
    return runs_.plan_of(*runs_.all[run], survey_.axes, survey_.settings);
}

std::shared_ptr<const Planned> Schedule::make_planned(const Axes::Run& run) const {
    return with_file_context(recording_.info.name, [&] {
        return std::make_shared<const Planned>(runs_.plan_of(run, survey_.axes, survey_.settings));
    });
}

std::shared_ptr<const Planned> Schedule::planned(std::size_t run) const {
    return runs_.all[run] == runs_.longest ? longest_ : make_planned(*runs_.all[run]);
}

dispersed::RunInput Schedule::source_of(std::size_t run, const dispersed::DmPlan& plan, std::size_t threads) const {
    return {recording_, survey_.axes, *runs_.all[run], plan, threads};
}

std::optional<Schedule::PlannedRange> Schedule::range_of(std::size_t run, Part part) const {
    const IndexRange own = part.of(first_chunks_.back());
    const auto in_run = [&](std::size_t chunk) {
        return std::clamp(chunk, first_chunks_[run], first_chunks_[run + 1]) - first_chunks_[run];
    };
    const IndexRange chunks{in_run(own.first), in_run(own.end)};
    if (const PulseSettings& settings = survey_.settings.pulse;
        chunks.size() == 0 && !settings.min_period_s && !settings.max_period_s)
        return std::nullopt; // which spares planning it
    const std::shared_ptr<const Planned> its = planned(run);
    const dispersed::WorkRange share(its->plan, its->tables, chunks, part.of(its->plan.fold_trials()));
    return share.read.size() == 0 ? std::nullopt : std::optional(PlannedRange{its, share});
}

IndexRange Schedule::tiles_of(std::size_t run, IndexRange chunks) const {
    const auto tiles_before = [&](std::size_t chunk) {
        const double samples = to_double(first_samples_[run]) +
                               to_double(runs_.all[run]->samples) *
                                   (to_double(chunk) / to_double(first_chunks_[run + 1] - first_chunks_[run]));
        return whole_up(to_double(survey_.tiling.tiles()) * (samples / to_double(runs_.samples)));
    };
    return {tiles_before(chunks.first), tiles_before(chunks.end)};
}

double Schedule::fraction_before(std::size_t run, Part part) const {
    const IndexRange own = longest_->plan.period ? IndexRange{0, first_chunks_.back()} : part.of(first_chunks_.back());
    return to_double(std::clamp(first_chunks_[run], own.first, own.end) - own.first) / to_double(own.size());
}

} // namespace ozma::pulse
