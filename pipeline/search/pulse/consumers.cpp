#include "pipeline/search/pulse/consumers.hpp"

#include "fft/device.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/search/pulse/findings.hpp"
#include "pipeline/search/pulse/periodic.hpp"
#include "pipeline/stages/condition/spectra_chunk.hpp"
#include "pipeline/stages/condition/voltage_chunk.hpp"
#include "pipeline/stages/dedisperse/checks.hpp"
#include "pipeline/stages/fold/device_ffa.hpp"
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
        if (is_dedispersing)
            state("chain", *chain);
        else
            chain.reset();
        if (folding)
            state("folding", *folding);
        if (fourier)
            state("fourier", *fourier);
    }

    // It needs the series of all trials.
    [[nodiscard]] std::vector<dispersed::Periodic> sources(const RunCrossings& crossings, const Work& work,
                                                           std::size_t threads) {
        const dispersed::DedispersionTables& tables = planned.planned->tables;
        const dispersed::FoldedSources folded = [&](const auto& subtract) {
            return folding ? folding->sources(crossings.folds, tables, subtract) : std::vector<dispersed::Periodic>{};
        };
        return fourier ? refined_pulsars(tables, *fourier, crossings.harmonic_sums, folded,
                                         {work.backend, work.execution.checks(), threads})
                       : folded({});
    }

    std::size_t run;
    Schedule::PlannedRange planned;
    dispersed::RunInput input;
    Clusters clusters;
    Coverage coverage{};
    std::optional<dispersed::Folding> folding{};       // if the range has trials to fold
    std::optional<dispersed::FourierSearch> fourier{}; // likewise
    std::unique_ptr<dispersed::Dedisperser> stage{};   // this and the chain are freed before folding starts
    std::optional<dispersed::DownsamplingChain> chain{};
    std::size_t first_chunk = 0;                                             // of the segment
    std::unique_ptr<dispersed::SpectraConditioner> conditioner{};            // of stored spectra
    std::vector<std::unique_ptr<VoltageConditioner>> voltage_conditioners{}; // [reader]
};

// What both consumers do: plan memory, and condition and dedisperse one run after another.
class RunsConsumer : public SearchConsumer {
public:
    RunsConsumer(const StreamPlan& stream, const Schedule& schedule, Work work)
        : stream_(stream), schedule_(schedule), work_(std::move(work)), plan_(schedule.longest().plan),
          fourier_needs_(plan_.fourier ? dispersed::FourierSearch::needs(*schedule.longest().fourier, work_.backend)
                                       : dispersed::FourierSearch::Needs{}) {}

    [[nodiscard]] Access access() const final {
        return {.reads_tiles = false,
                .slice_samples = schedule_.slice_samples() * plan_.band.values_per_sample(),
                .slice_result_bytes = (is_chunk_on_card() ? 0 : chunk_bytes()) +
                                      (plan_.coherent ? VoltageConditioner::chunk_bytes(plan_) : 0),
                .uploads_slices = uploads_slices()};
    }

    void claim_memory(MemoryPlan& memory) override {
        constexpr std::uint64_t events_bytes = 60'000'000; // for unclustered events, and the series they come from
        constexpr std::uint64_t batch_bytes = 36'000'000;  // a batch of filtered frames, and their FFT's scratch
        const dispersed::DedispersionTables& tables = schedule_.longest().tables;
        const bool device_shares_memory = work_.backend.device && !work_.backend.device->has_own_memory();
        const std::uint64_t arena_bytes = tables.arena_size * sizeof(float);
        memory.fixed +=
            events_bytes + filter_bytes() + fourier_needs_.fixed +
            std::max(dispersed::Folding::thread_bytes(plan_), fourier_needs_.per_thread) +
            (host_works() ? arena_bytes : 0) +
            (device_shares_memory ? arena_bytes + 3 * unpacked_bytes() + (plan_.coherent ? batch_bytes : 0) : 0);
        if (plan_.folded_period && work_.backend.device)
            memory.fixed +=
                dispersed::DeviceFolder::host_bytes(*work_.backend.device, plan_.octaves[plan_.folded_octave].bins);
        for (const dispersed::Tree& tree : tables.trees)
            memory.fixed += 2 * (tree.rows.size() * sizeof(dispersed::Row) + tree.sums.size() * sizeof(dispersed::Sum) +
                                 tree.terms.size() * sizeof(std::uint32_t));
        if (plan_.coherent)
            memory.per_thread += VoltageConditioner::host_bytes(plan_) + (device_shares_memory ? chunk_bytes() : 0);
        else
            dispersed::SpectraConditioner::claim_memory(schedule_.input_of(0, plan_), work_.backend,
                                                        work_.execution.checks(), memory);
        memory.way_to_less = plan_.fourier ? "raise --min-period, lower --dm-max, or choose a shorter --time-range"
                                           : "lower --dm-max, raise --min-width or choose fewer --channels";
        // A thread of the Fourier search holds whole series, so the usual limit would leave most cores idle.
        constexpr std::uint64_t most_for_a_core = 250'000'000;
        memory.default_limit += work_.execution.cores() * std::min(2 * fourier_needs_.per_thread, most_for_a_core);
    }

    // Half of what is spare may go to the threads that filter or fold. A job that is over the default limit anyway
    // still gets some.
    void claim_spare_memory(MemoryPlan& memory, bool /*keep_time_order*/) final {
        const std::size_t cores = work_.execution.cores();
        const std::uint64_t spare = std::max(memory.spare(), work_.execution.memory_bytes ? 0 : memory.fixed / 4);
        const auto fitting = [&](std::uint64_t bytes) {
            return bytes == 0 ? cores : std::min<std::uint64_t>(cores, 1 + spare / 2 / bytes);
        };
        stage_threads_ = host_works() ? fitting(filter_bytes()) : cores;
        const std::uint64_t filters_bytes = host_works() ? (stage_threads_ - 1) * filter_bytes() : 0;
        const std::uint64_t folding_bytes = dispersed::Folding::thread_bytes(plan_) / 2; // of each further thread
        // With a device, folding is the host's largest task, and its threads may have three quarters.
        folding_threads_ = fitting(host_works() ? folding_bytes : folding_bytes * 2 / 3);
        fourier_threads_ = fitting(fourier_needs_.per_thread);
        // Each of these is freed before the next is needed.
        memory.fixed += std::max({filters_bytes, (folding_threads_ - 1) * folding_bytes,
                                  (fourier_threads_ - 1) * fourier_needs_.per_thread});
        // On a card, a reader has a slice, its values, a chunk and a tile. All readers together may take half of it.
        const std::uint64_t on_card =
            is_chunk_on_card() ? work_.backend.device->memory_bytes() / 2 / (4 * chunk_bytes()) : cores + 1;
        constexpr std::uint64_t voltage_readers = 12; // keep up with the filters; more only take longer to start
        memory.want_readers(std::clamp<std::uint64_t>(
            on_card, 1,
            host_works() ? 1 + cores / 4 : std::min(cores + 1, plan_.coherent ? voltage_readers : cores + 1)));
    }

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
            RunSearch{run, range, schedule_.input_of(run, plan, fft::divide_up(stage_threads_, readers_)),
                      Clusters(plan, stream_.settings.max_candidates)});
        if (plan.band.stored)
            own.conditioner = std::make_unique<dispersed::SpectraConditioner>(own.input, work_.backend,
                                                                              work_.execution.checks(), readers_);
        while (plan.coherent && own.voltage_conditioners.size() < readers_)
            own.voltage_conditioners.push_back(
                std::make_unique<VoltageConditioner>(own.input, work_.backend, work_.execution.checks()));
        if (fft::Device* const device = work_.backend.device.get()) {
            own.stage = with_checks(make_device_dedisperser(*device, plan, tables, stage_threads_), plan, tables,
                                    work_.execution.checks(), stage_threads_);
            if (plan.coherent && !std::exchange(are_filters_tested_, true))
                test_filters(*own.stage, plan, work_.backend);
        } else {
            own.stage = make_host_dedisperser(plan, tables, stage_threads_);
        }
        if (range.work.fold_trials.size() > 0)
            own.folding.emplace(plan, range.work.fold_trials, scratch_folder(work_.execution.scratch_folder),
                                folding_threads_);
        if (range.work.fourier_trials.size() > 0)
            own.fourier.emplace(*fourier_trials, range.work.fourier_trials,
                                scratch_folder(work_.execution.scratch_folder), fourier_threads_);
        const auto keep_series = [this, &own](const dispersed::SeriesPiece& piece) {
            if (own.folding)
                own.folding->add(piece, writers_);
            if (own.fourier)
                own.fourier->add(piece, writers_);
        };
        own.chain.emplace(
            plan, tables, range.work, *own.stage, stage_threads_,
            dispersed::DownsamplingChain::Sinks{
                [&own](std::span<const dispersed::Event> events) { own.clusters.add(events); }, keep_series,
                &own.coverage.digest,
                [&own](std::span<const dispersed::Event> events) { return leaders_among(events, own.input.plan); }});
    }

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
    std::size_t fourier_threads_ = 1;
    std::optional<RunSearch> current_;

private:
    [[nodiscard]] bool host_works() const { return !work_.backend.device || work_.execution.verify; }
    [[nodiscard]] bool uploads_slices() const {
        return plan_.coherent ? work_.backend.device != nullptr
                              : dispersed::SpectraConditioner::uses_device(plan_, work_.backend);
    }
    [[nodiscard]] bool is_chunk_on_card() const { return uploads_slices() && work_.backend.device->has_own_memory(); }
    [[nodiscard]] std::uint64_t frame_samples() const { return plan_.coherent ? plan_.coherent->size : 0; }
    // A chunk's samples as floats.
    [[nodiscard]] std::uint64_t unpacked_bytes() const {
        return plan_.band.streams() * sizeof(float) *
               (plan_.coherent ? 2 * plan_.coherent->frames * frame_samples() : schedule_.slice_samples());
    }
    // Voltages stay packed.
    [[nodiscard]] std::uint64_t chunk_bytes() const {
        return plan_.coherent ? VoltageConditioner::packed_bytes(schedule_.input_of(0, plan_)) : unpacked_bytes();
    }
    // What one thread's coherent filter takes: seven complex frames, and two more for each polarization.
    [[nodiscard]] std::uint64_t filter_bytes() const {
        return frame_samples() * 2 * sizeof(float) * (7 + 2 * plan_.band.polarizations);
    }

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

    dispersed::FourierSearch::Needs fourier_needs_;
    ThreadTeam writers_{std::min<std::size_t>(work_.execution.cores(), 8)}; // of series
    std::size_t readers_ = 1;
    std::size_t stage_threads_ = 1;
    std::size_t folding_threads_ = 1;
    bool are_filters_tested_ = false;
    std::vector<Chunk> chunks_; // a ring, which the slices use in turn
};

class PulseConsumer final : public RunsConsumer {
public:
    using RunsConsumer::RunsConsumer;

    void claim_memory(MemoryPlan& memory) override {
        RunsConsumer::claim_memory(memory);
        const dispersed::WorkRange work(plan_, schedule_.longest().tables, {}, work_.part.of(plan_.fold_trials()),
                                        work_.part.of(plan_.fourier_trials()));
        dispersed::SeriesFile::check_room(plan_, work, scratch_folder(work_.execution.scratch_folder));
    }

    std::optional<Segment> next_segment() override {
        for (std::size_t& run = findings().runs_done; run < schedule_.runs().all.size(); ++run)
            if (const std::optional<Schedule::PlannedRange> range = schedule_.range_of(run, work_.part)) {
                begin_run(run, *range);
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
        const double fourier_share = !search.fourier ? 0 : (search.folding ? 0.8 : 1);
        RunCrossings crossings{search.run};
        if (search.fourier) {
            crossings.harmonic_sums = search.fourier->scan(work_.backend, work_.execution.checks(),
                                                           search.coverage.digest, follow(0, fourier_share));
            crossings.sample_gamma_shape = search.fourier->gamma_shape();
        }
        if (search.folding) {
            crossings.folds = search.folding->scan(work_.backend, work_.execution.checks(), follow(fourier_share, 1));
            crossings.fold_gamma_shape = search.folding->gamma_shape();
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
        return !current_->folding && !current_->fourier ? 1 : (work_.backend.device ? 0.5 : plan_.coherent ? 0.7 : 0.2);
    }

    // A whole job's crossings become candidates now. A part's wait for those of the other parts.
    void keep(RunSearch& search, RunCrossings crossings) const {
        PulseFindings& found = findings();
        found.coverage.add(search.coverage);
        if (work_.part.is_whole()) {
            add_pulses(search.clusters, search.input, stream_.settings.max_candidates, found);
            add_sources(search.sources(crossings, work_, fourier_threads_), search.input, found);
            return;
        }
        found.overflowed = found.overflowed || search.clusters.overflowed();
        crossings.events = search.clusters.waiting();
        if (crossings.has_periods() || !crossings.events.empty())
            found.crossings.push_back(std::move(crossings));
    }

    bool is_first_segment_ = true;
};

class PeriodicRefiner final : public RunsConsumer {
public:
    PeriodicRefiner(const StreamPlan& stream, const Schedule& schedule, const Work& work)
        : RunsConsumer(stream, schedule, work), found_(work.findings.own.at<PulseFindings>()) {}

    std::optional<Segment> next_segment() override {
        for (; next_ < found_.crossings.size(); ++next_)
            if (const RunCrossings& crossings = found_.crossings[next_]; crossings.has_periods()) {
                const std::shared_ptr<const RunPlan> planned = schedule_.planned(crossings.run);
                begin_run(crossings.run, {planned,
                                          {planned->plan,
                                           planned->tables,
                                           {},
                                           {0, planned->plan.fold_trials()},
                                           {0, planned->plan.fourier_trials()}}});
                return segment();
            }
        dispersed::test_series_kernels(work_.backend);
        work_.findings.own.put(std::move(found_));
        return std::nullopt;
    }

    void end_segment() override {
        end_dedispersion();
        RunCrossings& crossings = found_.crossings[next_];
        add_sources(current_->sources(crossings, work_, fourier_threads_), current_->input, found_);
        crossings = {crossings.run, std::move(crossings.events)};
        current_.reset();
    }

private:
    PulseFindings found_; // a copy, until all is done
    std::size_t next_ = 0;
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

} // namespace ozma::pulse
