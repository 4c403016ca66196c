#include "pipeline/search/multibeam/multibeam_search.hpp"

#include "pipeline/input/first_samples.hpp"
#include "pipeline/number.hpp"
#include "pipeline/search/multibeam/screened_search.hpp"
#include "pipeline/search/statistics.hpp"

#include <fmt/core.h>

#include <future>

namespace ozma::multibeam {
namespace {

constexpr std::uint64_t usual_memory_bytes = 480'000'000;
// A measured FFTW plan is faster, but takes seconds to make.
constexpr double points_worth_measuring = 2e9;

std::size_t threads_for(const Subject& subject, const Backend& backend, const Machine& machine,
                        const Observer& observer) {
    const std::size_t samples = subject.samples.size();
    const MemoryNeeds needs{.fixed = (backend.is_opencl() ? 24 : 16) * samples +
                                     subject.table.pairs.size() *
                                         (sizeof(Pair) + (backend.is_opencl() ? sizeof(Scores) : 0)),
                            .per_thread = 4 * samples + 48 * subject.table.lengths.back().bins,
                            .usual_limit = usual_memory_bytes,
                            .way_to_less = backend.is_opencl() ? "use --device cpu" : "search a smaller unit"};
    const std::size_t threads = fit_in_memory(needs, backend, machine, observer).threads;
    return std::min(threads, machine.threads.value_or(available_cores()));
}

Tally search_every_pair(const Subject& subject, std::size_t threads, const Observer& observer, StageTimes& times) {
    const std::vector<Pair>& pairs = subject.table.pairs;
    const FftwEffort effort = real(pairs.size() * subject.samples.size()) > points_worth_measuring
                                  ? FftwEffort::measure
                                  : FftwEffort::estimate;
    Tally tally(subject.unit.max_signals);
    std::size_t done = 0;
    run_in_order(
        pairs.size(), {threads, 1024 * threads}, // one pair's folding can take as long as a thousand others
        [&] {
            return [&, examiner = Examiner(subject, effort)](std::size_t pair) mutable {
                StageTimes taken;
                Findings found = examiner.examine(pairs[pair], Scope::everything(), taken);
                return std::pair(std::move(found), taken);
            };
        },
        [&](const std::pair<Findings, StageTimes>& result) {
            tally.add(done++, result.first);
            times.add(result.second);
            observer.progress(real(done) / real(pairs.size()));
            return !tally.overflowed();
        });
    return tally;
}

Candidate candidate_of(const Signal& signal, const Unit& unit, const Axes& axes) {
    constexpr ByKind<ozma::Kind> kinds{
        {ozma::Kind::spike, ozma::Kind::autocorr, ozma::Kind::gaussian, ozma::Kind::pulse, ozma::Kind::triplet}};
    const double bin = std::round((signal.detection_frequency_hz - axes.frequency_hz(0, 0)) / axes.bin_step_hz());
    Candidate candidate{.kind = kinds[signal.kind],
                        .bin = static_cast<std::size_t>(std::clamp(bin, 0.0, real(axes.bins() - 1))),
                        .time_s = signal.time_s,
                        .frequency_hz = signal.detection_frequency_hz,
                        .drift_hz_per_s = signal.chirp_hz_per_s,
                        .width_s = signal.fft_len / unit.sample_rate_hz,
                        .power = signal.peak_power,
                        .sigma = sigma_of(signal.log_chance)};
    if (signal.kind == Kind::gaussian) {
        candidate.width_s = 2 * signal.sigma * unit.duration_s() / real(unit.gauss_pot_length);
        candidate.power = 1 + signal.peak_power / signal.mean_power;
    } else if (signal.kind != Kind::spike) {
        candidate.period_s = signal.kind == Kind::autocorr ? signal.delay_s : signal.period_s;
        candidate.power += signal.kind == Kind::pulse ? 1 : 0;
    }
    return candidate;
}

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

void search_unit(const Recording& recording, const SearchSettings& settings, const Observer& observer,
                 SearchResult& result) {
    const auto start = std::chrono::steady_clock::now();
    const Machine& machine = settings.machine;
    const Unit unit(*recording.info.unit_header);
    // These take about as long as opening a device does.
    const std::shared_future<Table> table =
        std::async(std::launch::async, [&] { return naming(recording.info.name, [&] { return Table(unit); }); });
    const std::shared_future<Subject> prepared = std::async(std::launch::async, [&] {
        Samples samples = smoothed(unit, first_samples(recording, 0, unit.samples));
        return Subject(unit, table.get(), std::move(samples));
    });

    Outcome outcome;
    const auto work = [&](const std::unique_ptr<Backend>& backend) {
        const Subject& subject = prepared.get();
        const std::size_t threads = threads_for(subject, *backend, machine, observer);
        fft::Device* const device = backend->opencl_device();
        if (machine.verify && device == nullptr)
            observer.notice("FFTW does all of the multibeam search, so there is nothing to verify");
        observer.progress(0);
        StageTimes times;
        const Tally tally = device != nullptr
                                ? search_screened(*device, subject, threads, machine.verify, observer, times)
                                : search_every_pair(subject, threads, observer, times);
        outcome = {tally.findings(), tally.overflowed(), subject.table.pairs.size(), times};
        result.device = backend->name();
        result.verified = machine.verify && device != nullptr;
    };
    if (const std::optional<std::string> warning = run_on_device(nullptr, machine, observer, work))
        result.warnings.push_back(*warning);

    if (outcome.overflowed) {
        outcome.findings.best = {};
        result.truncated = true;
        result.warnings.push_back(
            fmt::format("result_overflow: the search stopped at the unit's limit of {} signals", unit.max_signals));
        observer.warning(result.warnings.back());
    }
    for (const Signal& signal : outcome.findings.reported)
        result.candidates.push_back(candidate_of(signal, unit, result.axes));
    std::ranges::stable_sort(result.candidates, std::greater{}, &Candidate::sigma);
    if (result.candidates.size() > settings.max_candidates) {
        result.candidates.resize(settings.max_candidates);
        result.truncated = true;
    }
    result.multibeam = std::move(outcome);
    result.elapsed_s += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

} // namespace ozma::multibeam
