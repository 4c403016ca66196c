#include "pipeline/setiathome/multibeam_search.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/input/first_samples.hpp"
#include "pipeline/result/places.hpp"
#include "pipeline/setiathome/prefiltered_search.hpp"

#include <fmt/core.h>

#include <future>

namespace ozma::multibeam {
namespace {

constexpr std::uint64_t usual_memory_bytes = 480'000'000;
// A measured FFTW plan is faster, but takes seconds to make.
constexpr double points_worth_measuring = 2e9;

std::size_t threads_for(const Unit& unit, const Table& table, const Backend& backend, const ExecutionOptions& execution,
                        const Observer& observer) {
    const std::size_t samples = unit.samples;
    const MemoryNeeds needs{.fixed = (backend.is_opencl() ? 24 : 16) * samples +
                                     table.pairs.size() * (sizeof(Pair) + (backend.is_opencl() ? sizeof(Scores) : 0)),
                            .per_thread = 4 * samples + 48 * table.lengths.back().bins,
                            .usual_limit = usual_memory_bytes,
                            .way_to_less = backend.is_opencl() ? "use --device cpu" : "search a smaller unit"};
    const std::size_t threads = fit_in_memory(needs, backend, execution, observer).threads;
    return std::min(threads, execution.threads.value_or(available_cores()));
}

void search_every_pair(const Subject& subject, std::size_t end_pair, std::size_t threads, Progress& progress,
                       const Reports& reports) {
    const std::span pairs = std::span(subject.table.pairs).first(end_pair).subspan(progress.next_pair);
    const FftwEffort effort = to_double(pairs.size() * subject.samples.size()) > points_worth_measuring
                                  ? FftwEffort::measure
                                  : FftwEffort::estimate;
    run_in_order(
        pairs.size(), {threads, 1024 * threads}, // one pair's folding can take as long as a thousand others
        [&] {
            return [&, examiner = Examiner(subject, effort)](std::size_t pair) mutable {
                StageTimes taken;
                SignalSet found = examiner.examine(pairs[pair], Scope::everything(), taken);
                return std::pair(std::move(found), taken);
            };
        },
        [&](const std::pair<SignalSet, StageTimes>& result) {
            progress.tally.add(progress.next_pair++, result.first);
            progress.times.add(result.second);
            reports.progress(progress.next_pair);
            if (reports.checkpoint_is_due())
                reports.save();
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

class UnitPass final : public Pass {
public:
    // These take about as long as opening a device does.
    explicit UnitPass(const Recording& recording)
        : recording_(recording), unit_(*recording.info.unit_header),
          table_(std::async(std::launch::async,
                            [this] { return with_file_context(recording_.info.name, [&] { return Table(unit_); }); })),
          subject_(std::async(std::launch::async, [this] {
              Samples samples = smoothed(unit_, first_samples(recording_, 0, unit_.samples));
              return Subject(unit_, table_.get(), std::move(samples));
          })) {}

    [[nodiscard]] Traits traits() const override {
        return {.dwarfs_others = true, .way_to_less_time = "use a GPU, or more --threads"};
    }

    void check_resources(const Backend& backend, const ExecutionOptions& execution, Part /*part*/) const override {
        threads_for(unit_, table_.get(), backend, execution, {});
    }

    [[nodiscard]] std::string cut_by(std::size_t /*parts*/) const override { return "trial"; }
    void add_extents(Part /*part*/, Extents& extents) const override { extents.add(0, 0, recording_.info.samples); }

    void prepare(JobFindings& findings) const override { findings.multibeam.tally = Tally(unit_.max_signals); }

    void scan(std::shared_ptr<Backend> backend, Work& work) const override {
        work.start_clock();
        const Subject& subject = subject_.get();
        const std::size_t threads = threads_for(unit_, subject.table, *backend, work.execution, work.observer);
        fft::Device* const device = backend->opencl_device();

        const IndexRange own = work.part.of(subject.table.pairs.size());
        Progress& progress = work.findings.multibeam;
        progress.next_pair = std::clamp(progress.next_pair, own.first, own.end);
        const Reports reports{
            [&](std::size_t next) { work.observer.progress(to_double(next - own.first) / to_double(own.size())); },
            [&] { return work.checkpoint.is_due(); }, [&] { work.save(); }};
        if (progress.next_pair == own.end || progress.tally.overflowed())
            return;
        if (device != nullptr)
            search_screened(*device, subject, own.end, threads, work.execution.verify, progress, reports);
        else
            search_every_pair(subject, own.end, threads, progress, reports);
    }

    // To the tally, a part is like one pair.
    void merge(JobFindings& all, const JobFindings& own, Part part) const override {
        all.multibeam.tally.add(part.index, own.multibeam.tally.findings());
        all.multibeam.times.add(own.multibeam.times);
    }

    void conclude(JobFindings& findings, SearchResult& result) const override {
        const Tally& tally = findings.multibeam.tally;
        Outcome& outcome = result.multibeam.emplace(
            Outcome{tally.findings(), tally.overflowed(), table_.get().pairs.size(), findings.multibeam.times});
        if (outcome.overflowed) {
            outcome.findings.best = {};
            result.truncated = true;
            result.warnings.push_back(fmt::format(
                "result_overflow: the search stopped at the unit's limit of {} signals", unit_.max_signals));
        }
        for (const ozma::Kind kind : kinds) // its thresholds are not in sigmas, but another search's may be
            result.threshold_sigmas.try_emplace(kind, 0);
        for (const Signal& signal : outcome.findings.reported)
            result.candidates.push_back(candidate_of(signal, unit_, result));
    }

private:
    const Recording& recording_;
    Unit unit_;
    std::shared_future<Table> table_;
    std::shared_future<Subject> subject_;
};

} // namespace

void check_unit(const RecordingInfo& info, const Selection& selection) {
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

std::unique_ptr<Pass> make_pass(const Recording& recording) {
    return std::make_unique<UnitPass>(recording);
}

} // namespace ozma::multibeam
