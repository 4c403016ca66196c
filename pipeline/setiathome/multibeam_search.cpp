#include "pipeline/setiathome/multibeam_search.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/input/first_samples.hpp"
#include "pipeline/result/places.hpp"
#include "pipeline/search/planned_search.hpp"
#include "pipeline/setiathome/outputs.hpp"
#include "pipeline/setiathome/prefiltered_search.hpp"

#include <fmt/core.h>

#include <future>
#include <utility>

namespace ozma::multibeam {
namespace {

constexpr std::uint64_t usual_memory_bytes = 480'000'000;
// A measured FFTW plan is faster, but takes seconds to make.
constexpr double points_worth_measuring = 2e9;

void search_every_pair(const PreparedUnit& prepared, std::size_t end_pair, std::size_t threads, Progress& progress,
                       const SearchCallbacks& callbacks) {
    const std::span pairs = std::span(prepared.table.pairs).first(end_pair).subspan(progress.next_pair);
    const FftwEffort effort = to_double(pairs.size() * prepared.samples.size()) > points_worth_measuring
                                  ? FftwEffort::measure
                                  : FftwEffort::estimate;
    run_in_order(
        pairs.size(), {threads, 1024 * threads}, // one pair's folding can take as long as a thousand others
        [&] {
            return [&, examiner = Examiner(prepared, effort)](std::size_t pair) mutable {
                StageTimes taken;
                SignalSet found = examiner.examine(pairs[pair], Scope::everything(), taken);
                return std::pair(std::move(found), taken);
            };
        },
        [&](const std::pair<SignalSet, StageTimes>& result) {
            progress.tally.add(progress.next_pair++, result.first);
            progress.times.add(result.second);
            callbacks.progress(progress.next_pair);
            if (callbacks.checkpoint_is_due())
                callbacks.save();
            return !progress.tally.overflowed();
        });
}

constexpr ByKind<ozma::Kind> kinds{
    {ozma::Kind::spike, ozma::Kind::autocorr, ozma::Kind::gaussian, ozma::Kind::pulse, ozma::Kind::triplet}};

Candidate candidate_of(const Signal& signal, const Unit& unit, const SearchResult& result) {
    const Axes& axes = result.axes;
    Candidate candidate{.kind = kinds[signal.kind],
                        .bin = nearest_bin(axes, bin_at(axes, 0, signal.detection_frequency_hz)) / result.merged_bins,
                        .time_s = signal.time_s,
                        .frequency_hz = signal.detection_frequency_hz,
                        .drift_hz_per_s = signal.chirp_hz_per_s,
                        .width_s = signal.fft_len / unit.sample_rate_hz,
                        .power = signal.peak_power,
                        .sigma = sigma_of(signal.log_chance)};
    if (signal.kind == Kind::gaussian) {
        candidate.width_s = 2 * signal.sigma * unit.duration_s() / to_double(unit.gauss_pot_length);
        candidate.power = 1 + signal.peak_power / signal.mean_power;
    } else if (signal.kind != Kind::spike) {
        candidate.period_s = signal.kind == Kind::autocorr ? signal.delay_s : signal.period_s;
        candidate.power += signal.kind == Kind::pulse ? 1 : 0;
    }
    return candidate;
}

// MultiBeam holds the whole unit in memory. So this consumer asks the driver for no samples, and does all its work at
// the end of one empty segment.
class UnitConsumer final : public SearchConsumer {
public:
    UnitConsumer(const Unit& unit, const Table& table, std::shared_future<PreparedUnit> prepared, Work work)
        : unit_(unit), table_(table), prepared_(std::move(prepared)), work_(std::move(work)) {}

    [[nodiscard]] Access access() const override { return {.reads_tiles = false}; }

    void claim_memory(MemoryPlan& plan) override {
        const bool on_device = work_.backend.device != nullptr;
        plan.fixed += (on_device ? 24 : 16) * unit_.samples +
                      table_.pairs.size() * (sizeof(Pair) + (on_device ? sizeof(Scores) : 0));
        plan.fixed += on_device ? GpuPrefilter::host_bytes(*work_.backend.device, unit_, table_) : 0;
        plan.per_thread += 4 * unit_.samples + 48 * table_.lengths.back().bins;
        plan.default_limit = usual_memory_bytes;
        plan.way_to_less = on_device ? "use --device cpu" : "search a smaller unit";
    }

    void start(const Allocation& allocation) override { threads_ = allocation.cores; }

    std::optional<Segment> next_segment() override {
        return std::exchange(has_begun_, true) ? std::nullopt : std::optional(Segment{});
    }

    void end_segment() override {
        const PreparedUnit& prepared = prepared_.get();
        const IndexRange own = work_.part.of(table_.pairs.size());
        Progress& progress = work_.findings.own.at<Progress>();
        progress.next_pair = std::clamp(progress.next_pair, own.first, own.end);
        const SearchCallbacks callbacks{
            [&](std::size_t next) { work_.progress(to_double(next - own.first) / to_double(own.size())); },
            work_.is_checkpoint_due, work_.save_checkpoint};
        if (progress.next_pair == own.end || progress.tally.overflowed())
            return;
        if (work_.backend.device)
            search_with_prefilter(*work_.backend.device, prepared, own.end, threads_, work_.execution.verify, progress,
                                  callbacks);
        else
            search_every_pair(prepared, own.end, threads_, progress, callbacks);
    }

private:
    const Unit& unit_;
    const Table& table_;
    std::shared_future<PreparedUnit> prepared_;
    const Work work_;
    std::size_t threads_ = 1;
    bool has_begun_ = false;
};

class UnitSearch final : public Search {
public:
    // The table and the smoothing take about as long as opening a device does, so they are done meanwhile.
    explicit UnitSearch(const StreamPlan& stream)
        : recording_(stream.recording), unit_(*recording_.info.unit_header),
          max_candidates_(stream.settings.max_candidates),
          table_(std::async(std::launch::async,
                            [this] { return with_file_context(recording_.info.name, [&] { return Table(unit_); }); })),
          prepared_(std::async(std::launch::async, [this] {
              Samples samples = smoothed(unit_, first_samples(recording_, 0, unit_.samples));
              return PreparedUnit(unit_, table_.get(), std::move(samples));
          })) {}

    [[nodiscard]] Outline outline() const override { return {.way_to_less_time = "use a GPU, or more --threads"}; }
    [[nodiscard]] std::optional<std::string> cut_by(std::size_t /*parts*/) const override { return "trial"; }
    void add_extents(Part /*part*/, Extents& extents) const override { extents.add(0, 0, recording_.info.samples); }

    void prepare(JobFindings& findings) const override { findings.own.put(Progress{Tally(unit_.max_signals)}); }

    void store(State& state, JobFindings& findings, unsigned /*version*/) const override {
        Progress& own = findings.own.at<Progress>();
        state("tally", own.tally)("next_pair", own.next_pair)("times", own.times);
    }

    [[nodiscard]] std::unique_ptr<SearchConsumer> make_consumer(const Work& work) const override {
        return std::make_unique<UnitConsumer>(unit_, table_.get(), prepared_, work);
    }

    // The tally takes all of a part's findings as if they came from one pair.
    void merge(JobFindings& all, const JobFindings& own, Part part) const override {
        all.own.at<Progress>().tally.add(part.index, own.own.at<Progress>().tally.findings());
        all.own.at<Progress>().times.add(own.own.at<Progress>().times);
    }

    void conclude(JobFindings& findings, SearchResult& result, const ExecutionOptions& /*execution*/) const override {
        const Progress& progress = findings.own.at<Progress>();
        Outcome& outcome = result.outcomes.put(
            Outcome{progress.tally.findings(), progress.tally.overflowed(), table_.get().pairs.size(), progress.times});
        if (outcome.overflowed) {
            outcome.findings.best = {};
            result.truncated = true;
            result.stopped_early = result.candidates.empty() && outcome.findings.reported.size() <= max_candidates_;
            result.warnings.push_back(fmt::format(
                "result_overflow: the search stopped at the unit's limit of {} signals", unit_.max_signals));
        }
        for (const ozma::Kind kind : kinds) // MultiBeam has no thresholds in sigmas; keep another search's
            result.threshold_sigmas.try_emplace(kind, 0);
        for (const Signal& signal : outcome.findings.reported)
            result.candidates.push_back(candidate_of(signal, unit_, result));
    }

private:
    const Recording& recording_;
    Unit unit_;
    std::size_t max_candidates_;
    std::shared_future<Table> table_;
    std::shared_future<PreparedUnit> prepared_;
};

void check_unit(const RecordingInfo& info, const SearchSettings& settings) {
    const Selection& selection = settings.selection;
    if (!info.unit_header)
        throw InputError("is not a SETI@home work unit, which the multibeam search needs; use 'ozma search'");
    if (selection.time_s || selection.frequency_hz || !selection.mask_hz.empty())
        throw InputError(
            "the multibeam search takes a whole unit; leave out --time-range, --frequency-range and --mask");
    const Unit unit(*info.unit_header);
    if (info.sample_rate_hz != unit.sample_rate_hz || info.center_frequency_hz != unit.base_hz ||
        !info.channel_frequencies_hz.empty() || info.sidebands.front() != Sideband::upper || info.swap_iq ||
        info.start_time != time_from_mjd(unit.start_jd - julian_date_of_mjd_zero, 0))
        throw InputError("the multibeam search goes by the unit's header; leave out the options that override it");
}

} // namespace

SearchModule search_module() {
    return {.name = "multibeam",
            .streams = false,
            .check = check_unit,
            .plan = plan_as<UnitSearch>,
            .draw = draw,
            .write = write,
            .files = {sah_file()},
            .summarize = summarize,
            .describe = describe};
}

} // namespace ozma::multibeam
