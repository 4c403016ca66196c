#pragma once

#include "pipeline/search/stream_plan.hpp"
#include "pipeline/stages/condition/condition.hpp"
#include "pipeline/stages/dedisperse/downsampling_chain.hpp"
#include "pipeline/stages/dm_plan/dm_plan.hpp"
#include "pipeline/stages/fourier/crossings.hpp"

namespace ozma::pulse {

/// The settings of a job's pulse and pulsar searches, which share one plan.
dispersed::PulseSettings settings_of(const SearchSettings& settings);

/// The runs that are long enough to search. They point into the axes.
struct Runs {
    /// Throws InputError if there are none.
    Runs(const Axes& axes, const dispersed::PulseSettings& settings);

    /// A run's plan. The false alarms are divided among the runs by their lengths.
    [[nodiscard]] dispersed::DmPlan plan_of(const Axes::Run& run, const Axes& axes,
                                            const SearchSettings& settings) const;

    std::vector<const Axes::Run*> all;
    const Axes::Run* longest = nullptr;
    std::uint64_t samples = 0;
    std::size_t too_short = 0;
};

struct RunPlan {
    explicit RunPlan(dispersed::DmPlan its_plan) : plan(std::move(its_plan)), tables(plan) {
        if (plan.fourier)
            fourier.emplace(plan);
    }
    RunPlan(const RunPlan&) = delete;
    RunPlan& operator=(const RunPlan&) = delete;

    dispersed::DmPlan plan;
    dispersed::DedispersionTables tables;
    std::optional<dispersed::FourierTrials> fourier;
};

/// Plans a recording's runs, and divides their work among a job's parts. For single pulses, the chunks of all runs are
/// laid end to end and cut into parts. For periods, each run's trial DMs are. `run` is an index into Runs::all.
class Schedule {
public:
    /// A part's work in one run.
    struct PlannedRange {
        std::shared_ptr<const RunPlan> planned;
        dispersed::WorkRange work;
    };

    /// Keeps references to its arguments. Throws InputError.
    explicit Schedule(const StreamPlan& stream);

    [[nodiscard]] const Runs& runs() const { return runs_; }
    [[nodiscard]] const RunPlan& longest() const { return *longest_; }
    /// In the longest slice of any run.
    [[nodiscard]] std::size_t slice_samples() const { return slice_samples_; }
    [[nodiscard]] std::size_t channels_of(std::size_t run) const { return channels_[run]; }
    [[nodiscard]] dispersed::DmPlan plan_of(std::size_t run) const;
    [[nodiscard]] std::shared_ptr<const RunPlan> planned(std::size_t run) const;
    /// The result keeps a reference to the plan.
    [[nodiscard]] dispersed::RunInput input_of(std::size_t run, const dispersed::DmPlan& plan,
                                               std::size_t threads = 1) const;

    /// The chunks of a run that are a part's own.
    [[nodiscard]] IndexRange chunks_of(std::size_t run, Part part) const;
    /// Empty if the part has no work there. A part that `carries_series` reads only what its single pulses need.
    [[nodiscard]] std::optional<PlannedRange> range_of(std::size_t run, Part part, bool carries_series) const;
    /// The stream's tiles that go with some chunks, by their time.
    [[nodiscard]] IndexRange tiles_of(std::size_t run, IndexRange chunks) const;
    /// The fraction of a part's work that lies before a run.
    [[nodiscard]] double fraction_before(std::size_t run, Part part) const;

private:
    [[nodiscard]] std::shared_ptr<const RunPlan> make_planned(const Axes::Run& run) const;

    const StreamPlan& stream_;
    Runs runs_;
    std::shared_ptr<const RunPlan> longest_;
    std::size_t slice_samples_ = 0;
    std::vector<std::size_t> channels_;           // [run]
    std::vector<std::size_t> first_chunks_{0};    // [run], then the end
    std::vector<std::uint64_t> first_samples_{0}; // [run], then the end
};

} // namespace ozma::pulse
