#include "pipeline/search/pulse/consumers.hpp"

#include "pipeline/core/timings.hpp"
#include "pipeline/search/pulse/findings.hpp"
#include "pipeline/search/pulse/memory.hpp"
#include "pipeline/search/pulse/periodic.hpp"
#include "pipeline/stages/condition/spectra_chunk.hpp"
#include "pipeline/stages/condition/voltage_chunk.hpp"
#include "pipeline/stages/dedisperse/checks.hpp"
#include "pipeline/stages/fourier/pulsars.hpp"

#include <utility>

namespace ozma::pulse {
namespace {

using dispersed::Chunk;
using dispersed::DmPlan;
using dispersed::VoltageConditioner;

// The state of the run that is being searched.
struct RunSearch {
    void store(State& state) {
        bool is_dedispersing = chain.has_value();
        if (chain)
            chain->settle();
        state("is_dedispersing", is_dedispersing)("coverage", coverage)("clusters", clusters);
        require_valid(chain || !is_dedispersing);
        if (is_dedispersing)
            state("chain", *chain);
        else
            chain.reset();
        if (periods.folding)
            state("folding", *periods.folding);
        if (periods.fourier)
            state("fourier", *periods.fourier);
    }

    // It needs the series of all trials.
    [[nodiscard]] std::vector<dispersed::Periodic> sources(const RunCrossings& crossings) {
        const dispersed::DedispersionTables& tables = planned.planned->tables;
        const dispersed::FoldedSources folded = [&](const auto& subtract) {
            return periods.folding ? periods.folding->sources(crossings.folds, tables, subtract)
                                   : std::vector<dispersed::Periodic>{};
        };
        return periods.fourier ? refined_pulsars(tables, *periods.fourier, crossings.harmonic_sums, folded)
                               : folded({});
    }

    std::size_t run;
    Schedule::PlannedRange planned;
    dispersed::RunInput input;
    Clusters clusters;
    PeriodSearches periods;
    Coverage coverage{};
    std::unique_ptr<dispersed::Dedisperser> stage{}; // this and the chain are freed before folding starts
    std::optional<dispersed::DownsamplingChain> chain{};
    std::size_t first_chunk = 0;                                             // of the segment
    std::unique_ptr<dispersed::SpectraConditioner> conditioner{};            // of stored spectra
    std::vector<std::unique_ptr<VoltageConditioner>> voltage_conditioners{}; // [reader]
};

// What all consumers do: plan memory, and condition and dedisperse one run after another.
class RunsConsumer : public SearchConsumer {
public:
    RunsConsumer(const StreamPlan& stream, const Schedule& schedule, Work work)
        : stream_(stream), schedule_(schedule), work_(std::move(work)), plan_(schedule.longest().plan),
          memory_(schedule, work_, !work_.packed || plan_.single_pulses) {}

    [[nodiscard]] Access access() const final { return memory_.access(); }
    void claim_memory(MemoryPlan& memory) override { memory_.claim(memory); }
    void claim_spare_memory(MemoryPlan& memory, bool /*keep_time_order*/) final { memory_.claim_spare(memory); }

    void start(const Allocation& allocation) final {
        readers_ = allocation.readers;
        chunks_.resize(allocation.lookahead + 1);
        dispersed::test_series_kernels(work_.backend);
    }

    Commit take_slice(std::size_t slice, SliceBytes& bytes, std::size_t reader) final {
        const std::size_t index = current_->first_chunk + slice;
        Chunk& chunk = chunks_[slice % chunks_.size()];
        if (plan_.coherent)
            current_->voltage_conditioners[reader]->condition(index, bytes, chunk);
        else
            current_->conditioner->condition(index, bytes, reader, chunk);
        chunk.is_overlap = !current_->planned.work.owns(index);
        return [this, index, &chunk] {
            const Timed timed("pulse: dedispersion");
            current_->chain->add(chunk);
            if (!chunk.is_overlap)
                add_coverage(chunk);
            const IndexRange read = current_->planned.work.read;
            report(dedispersing_fraction() * to_double(index + 1 - read.first) / to_double(read.size()));
            work_.offer_checkpoint();
        };
    }

protected:
    void begin_run(std::size_t run, const Schedule::PlannedRange& range) {
        const auto& [plan, tables, fourier_trials] = *range.planned;
        RunSearch& own = current_.emplace(
            RunSearch{run, range, schedule_.input_of(run, plan, fft::divide_up(memory_.stage_threads(), readers_)),
                      Clusters(plan, stream_.settings.max_candidates),
                      PeriodSearches(range, folder(), work_, memory_.period_threads())});
        if (range.work.read.size() == 0)
            return;
        if (plan.band.stored)
            own.conditioner = std::make_unique<dispersed::SpectraConditioner>(own.input, work_.backend,
                                                                              work_.execution.checks(), readers_);
        while (plan.coherent && own.voltage_conditioners.size() < readers_)
            own.voltage_conditioners.push_back(
                std::make_unique<VoltageConditioner>(own.input, work_.backend, work_.execution.checks()));
        if (fft::Device* const device = work_.backend.device.get()) {
            own.stage = with_checks(make_device_dedisperser(*device, plan, tables, memory_.stage_threads()), plan,
                                    tables, work_.execution.checks(), memory_.stage_threads());
            if (plan.coherent && !std::exchange(are_filters_tested_, true))
                test_filters(*own.stage, plan, work_.backend);
        } else {
            own.stage = make_host_dedisperser(plan, tables, memory_.stage_threads());
        }
        const auto keep_series = [this, &own](const dispersed::SeriesPiece& piece) {
            own.periods.add(piece, writers_);
        };
        own.chain.emplace(
            plan, tables, range.work, *own.stage, memory_.stage_threads(),
            dispersed::DownsamplingChain::Sinks{
                [&own](std::span<const dispersed::Event> events) { own.clusters.add(events); }, keep_series,
                &own.coverage.digest,
                [&own](std::span<const dispersed::Event> events) { return leaders_among(events, own.input.plan); }});
    }

    // With all its trials, and perhaps with its coverage.
    void begin_whole_run(std::size_t run, bool owns_chunks) {
        const std::shared_ptr<const RunPlan> planned = schedule_.planned(run);
        const DmPlan& plan = planned->plan;
        begin_run(run, {planned,
                        {plan,
                         planned->tables,
                         {0, owns_chunks ? plan.chunks() : 0},
                         {0, plan.fold_trials()},
                         {0, plan.fourier_trials()}}});
    }

    [[nodiscard]] std::filesystem::path folder() const { return scratch_folder(work_.execution.scratch_folder); }

    // The chunks that the current run still lacks.
    Segment segment() {
        Segment rest;
        const std::size_t end = current_->planned.work.read.end;
        current_->first_chunk = current_->chain ? current_->chain->next_chunk() : end;
        for (std::size_t chunk = current_->first_chunk; chunk < end; ++chunk)
            rest.slices.push_back(current_->input.slice_for(chunk));
        return rest;
    }

    void end_dedispersion() {
        if (current_->chain)
            current_->chain->finish();
        current_->chain.reset();
        current_->stage.reset();
        current_->conditioner.reset();
    }

    // The fraction of a run's time that dedispersion takes, for the progress report. The rest goes on periods.
    [[nodiscard]] virtual double dedispersing_fraction() const { return 1; }

    void report(double run_fraction) const {
        work_.progress(std::lerp(schedule_.fraction_before(current_->run, work_.part),
                                 schedule_.fraction_before(current_->run + 1, work_.part), run_fraction));
    }

    const StreamPlan& stream_;
    const Schedule& schedule_;
    const Work work_;
    const DmPlan& plan_; // of the longest run, which the memory is planned for
    PulseMemory memory_;
    std::optional<RunSearch> current_;

private:
    void add_coverage(const Chunk& chunk) {
        const dispersed::RunInput& input = current_->input;
        const dispersed::Band& band = input.plan.band;
        Coverage& coverage = current_->coverage;
        const double samples = to_double(chunk.samples * band.values_per_sample());
        coverage.any_noise =
            coverage.any_noise || std::ranges::max(chunk.levels, {}, &dispersed::Level::gamma_shape).gamma_shape > 0;
        coverage.samples +=
            {samples, samples * chunk.share.dead, samples * chunk.share.masked, samples * chunk.share.lowered};
        coverage.masks.add(chunk.masks, input.run.start_s + to_double(chunk.first_sample) * band.sample_s,
                           band.sample_s, input.axes);
    }

    ThreadTeam writers_{std::min<std::size_t>(work_.execution.cores(), 8)}; // of series
    std::size_t readers_ = 1;
    bool are_filters_tested_ = false;
    std::vector<Chunk> chunks_; // a ring, which the slices use in turn
};

class PulseConsumer final : public RunsConsumer {
public:
    PulseConsumer(const StreamPlan& stream, const Schedule& schedule, const Work& work)
        : RunsConsumer(stream, schedule, work) {
        if (work.packed)
            packed_offsets_ = offsets_of_runs(schedule, work.part, *work.packed);
    }

    void claim_memory(MemoryPlan& memory) override {
        RunsConsumer::claim_memory(memory);
        const dispersed::WorkRange work(plan_, schedule_.longest().tables, {}, work_.part.of(plan_.fold_trials()),
                                        work_.part.of(plan_.fourier_trials()));
        dispersed::SeriesFile::check_room(plan_, work, folder());
    }

    std::optional<Segment> next_segment() override {
        for (std::size_t& run = findings().runs_done; run < schedule_.runs().all.size(); ++run)
            if (const std::optional<Schedule::PlannedRange> range =
                    schedule_.range_of(run, work_.part, work_.packed.has_value())) {
                begin_run(run, *range);
                if (work_.packed)
                    current_->periods.unpack(work_.part, *work_.packed, packed_offsets_[run]);
                if (std::exchange(is_first_segment_, false))
                    work_.resume_segment([&](State& state) { store_segment(state); });
                return segment();
            }
        dispersed::test_series_kernels(work_.backend); // the device may have failed since the last sampled check
        return std::nullopt;
    }

    void end_segment() override {
        end_dedispersion();
        RunSearch& search = *current_;
        const auto follow = [&](double from, double to) {
            return [this, from, to](double fraction) {
                report(std::lerp(dedispersing_fraction(), 1, std::lerp(from, to, fraction)));
                work_.offer_checkpoint();
            };
        };
        const double fourier_share = !search.periods.fourier ? 0 : (search.periods.folding ? 0.8 : 1);
        RunCrossings crossings{search.run};
        if (search.periods.fourier) {
            crossings.harmonic_sums = search.periods.fourier->scan(search.coverage.digest, follow(0, fourier_share));
            crossings.sample_gamma_shape = search.periods.fourier->gamma_shape();
        }
        if (search.periods.folding) {
            crossings.folds =
                search.periods.folding->scan(work_.backend, work_.execution.checks(), follow(fourier_share, 1));
            crossings.fold_gamma_shape = search.periods.folding->gamma_shape();
        }
        keep(search, std::move(crossings));
        current_.reset();
        ++findings().runs_done;
    }

    void store_segment(State& state) override {
        bool is_under_way = current_.has_value();
        if (state("is_under_way", is_under_way); is_under_way)
            current_->store(state);
    }

private:
    [[nodiscard]] PulseFindings& findings() const { return work_.findings.own.at<PulseFindings>(); }

    [[nodiscard]] double dedispersing_fraction() const override {
        if (current_->planned.work.read.size() == 0)
            return 0;
        return !current_->periods.folding && !current_->periods.fourier ? 1
                                                                        : (work_.backend.device ? 0.5
                                                                           : plan_.coherent     ? 0.7
                                                                                                : 0.2);
    }

    // A whole job's crossings become candidates now. A part's wait for those of the other parts.
    void keep(RunSearch& search, RunCrossings crossings) const {
        PulseFindings& found = findings();
        found.coverage.add(search.coverage);
        if (work_.part.is_whole()) {
            add_pulses(search.clusters, search.input, stream_.settings.max_candidates, found);
            add_sources(search.sources(crossings), search.input, found);
            return;
        }
        found.overflowed = found.overflowed || search.clusters.overflowed();
        crossings.events = search.clusters.waiting();
        if (crossings.has_periods() || !crossings.events.empty())
            found.crossings.push_back(std::move(crossings));
    }

    bool is_first_segment_ = true;
    std::vector<std::uint64_t> packed_offsets_; // [run]
};

class PeriodicRefiner final : public RunsConsumer {
public:
    PeriodicRefiner(const StreamPlan& stream, const Schedule& schedule, const Work& work)
        : RunsConsumer(stream, schedule, work), found_(work.findings.own.at<PulseFindings>()) {}

    std::optional<Segment> next_segment() override {
        for (; next_ < found_.crossings.size(); ++next_)
            if (const RunCrossings& crossings = found_.crossings[next_]; crossings.has_periods()) {
                begin_whole_run(crossings.run, false);
                return segment();
            }
        dispersed::test_series_kernels(work_.backend);
        work_.findings.own.put(std::move(found_));
        return std::nullopt;
    }

    void end_segment() override {
        end_dedispersion();
        RunCrossings& crossings = found_.crossings[next_];
        add_sources(current_->sources(crossings), current_->input, found_);
        crossings = {crossings.run, std::move(crossings.events)};
        current_.reset();
    }

private:
    PulseFindings found_; // a copy, until all is done
    std::size_t next_ = 0;
};

// Units without single pulses see no samples, so the coverage is then measured here.
class SeriesPacker final : public RunsConsumer {
public:
    SeriesPacker(const StreamPlan& stream, const Schedule& schedule, const Work& work,
                 std::shared_ptr<SplitSeries> series)
        : RunsConsumer(stream, schedule, work), series_(std::move(series)) {}

    std::optional<Segment> next_segment() override {
        if (next_ == schedule_.runs().all.size()) {
            dispersed::test_series_kernels(work_.backend);
            return std::nullopt;
        }
        begin_whole_run(next_++, !plan_.single_pulses);
        return segment();
    }

    void end_segment() override {
        end_dedispersion();
        work_.findings.own.at<PulseFindings>().coverage.add(current_->coverage);
        series_->add(std::move(current_->periods), folder());
        current_.reset();
    }

private:
    std::shared_ptr<SplitSeries> series_;
    std::size_t next_ = 0; // run
};

} // namespace

std::unique_ptr<SearchConsumer> make_pulse_consumer(const StreamPlan& stream, const Schedule& schedule,
                                                    const Work& work) {
    return std::make_unique<PulseConsumer>(stream, schedule, work);
}

std::unique_ptr<SearchConsumer> make_periodic_refiner(const StreamPlan& stream, const Schedule& schedule,
                                                      const Work& work) {
    return std::make_unique<PeriodicRefiner>(stream, schedule, work);
}

Search::Packer make_series_packer(const StreamPlan& stream, const Schedule& schedule, const Work& work,
                                  std::size_t units) {
    const auto series = std::make_shared<SplitSeries>(units);
    return {std::make_unique<SeriesPacker>(stream, schedule, work, series), series};
}

} // namespace ozma::pulse
