#include "pipeline/search/pulse/schedule.hpp"
#include "pipeline/core/number.hpp"

#include <fmt/core.h>

namespace ozma::pulse {

dispersed::PulseSettings settings_of(const SearchSettings& settings) {
    dispersed::PulseSettings own = settings.own.get<dispersed::PulseSettings>();
    own.pulsars = settings.has("pulsar");
    own.single_pulses = settings.has("pulse") || !own.pulsars;
    return own;
}

Runs::Runs(const Axes& axes, const dispersed::PulseSettings& settings) {
    for (const Axes::Run& run : axes.runs()) {
        if (run.lanes.size() == 0)
            continue;
        longest = longest == nullptr || run.samples > longest->samples ? &run : longest;
        if (run.samples >= dispersed::min_samples(axes.recording()) &&
            has_room_for_a_sweep(dispersed::Band(axes, run), settings)) {
            all.push_back(&run);
            samples += run.samples;
        } else {
            ++too_short;
        }
    }
    if (longest->samples < dispersed::min_samples(axes.recording()))
        throw InputError(fmt::format("is too short for a pulse search, which takes {} {} in one stretch",
                                     dispersed::min_samples(axes.recording()),
                                     axes.recording().spectra ? "spectra" : "samples"));
    if (!all.empty()) // otherwise planning the longest run throws, and says why
        longest = std::ranges::max(all, {}, &Axes::Run::samples);
}

dispersed::DmPlan Runs::plan_of(const Axes::Run& run, const Axes& axes, const SearchSettings& settings) const {
    const dispersed::PulseSettings own = settings_of(settings);
    const double searches = own.single_pulses && own.pulsars ? 2 : 1;
    return {dispersed::Band(axes, run), own,
            searches * settings.false_alarms * to_double(run.samples) / to_double(samples)};
}

Schedule::Schedule(const StreamPlan& stream)
    : stream_(stream), runs_(stream.axes, stream.settings.own.get<dispersed::PulseSettings>()),
      longest_(make_planned(*runs_.longest)) {
    for (std::size_t run = 0; run < runs_.all.size(); ++run) {
        const dispersed::DmPlan plan = runs_.all[run] == runs_.longest ? longest_->plan : plan_of(run);
        slice_samples_ = std::max(slice_samples_, max_slice_samples(plan));
        channels_.push_back(plan.band.channels.size());
        first_chunks_.push_back(first_chunks_.back() + plan.chunks());
        first_samples_.push_back(first_samples_.back() + runs_.all[run]->samples);
    }
}

dispersed::DmPlan Schedule::plan_of(std::size_t run) const {
    return runs_.plan_of(*runs_.all[run], stream_.axes, stream_.settings);
}

std::shared_ptr<const RunPlan> Schedule::make_planned(const Axes::Run& run) const {
    return std::make_shared<const RunPlan>(runs_.plan_of(run, stream_.axes, stream_.settings));
}

std::shared_ptr<const RunPlan> Schedule::planned(std::size_t run) const {
    return runs_.all[run] == runs_.longest ? longest_ : make_planned(*runs_.all[run]);
}

dispersed::RunInput Schedule::input_of(std::size_t run, const dispersed::DmPlan& plan, std::size_t threads) const {
    return {stream_.axes, *runs_.all[run], plan, stream_.noise, threads};
}

IndexRange Schedule::chunks_of(std::size_t run, Part part) const {
    const IndexRange own = part.of(first_chunks_.back());
    const auto in_run = [&](std::size_t chunk) {
        return std::clamp(chunk, first_chunks_[run], first_chunks_[run + 1]) - first_chunks_[run];
    };
    return {in_run(own.first), in_run(own.end)};
}

std::optional<Schedule::PlannedRange> Schedule::range_of(std::size_t run, Part part, bool carries_series) const {
    const IndexRange chunks = chunks_of(run, part);
    if (chunks.size() == 0 && !settings_of(stream_.settings).has_periods())
        return std::nullopt; // without the cost of planning the run
    const std::shared_ptr<const RunPlan> run_plan = planned(run);
    const auto& [plan, tables, fourier] = *run_plan;
    const IndexRange folded = part.of(plan.fold_trials());
    const IndexRange searched = part.of(plan.fourier_trials());
    dispersed::WorkRange work = carries_series
                                    ? dispersed::WorkRange(plan, tables, plan.single_pulses ? chunks : IndexRange{}, {})
                                    : dispersed::WorkRange(plan, tables, chunks, folded, searched);
    work.fold_trials = folded;
    work.fourier_trials = searched;
    return work.read.size() + folded.size() + searched.size() == 0 ? std::nullopt
                                                                   : std::optional(PlannedRange{run_plan, work});
}

IndexRange Schedule::tiles_of(std::size_t run, IndexRange chunks) const {
    const auto tiles_before = [&](std::size_t chunk) {
        const double samples = to_double(first_samples_[run]) +
                               to_double(runs_.all[run]->samples) *
                                   (to_double(chunk) / to_double(first_chunks_[run + 1] - first_chunks_[run]));
        return whole_up(to_double(stream_.tiling.tiles()) * (samples / to_double(runs_.samples)));
    };
    return {tiles_before(chunks.first), tiles_before(chunks.end)};
}

double Schedule::fraction_before(std::size_t run, Part part) const {
    const IndexRange own = longest_->plan.period ? IndexRange{0, first_chunks_.back()} : part.of(first_chunks_.back());
    return to_double(std::clamp(first_chunks_[run], own.first, own.end) - own.first) / to_double(own.size());
}

} // namespace ozma::pulse
