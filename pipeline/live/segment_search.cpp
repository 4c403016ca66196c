#include "pipeline/live/segment_search.hpp"

#include "pipeline/core/run_control.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/run/search_plan.hpp"

#include <fmt/core.h>

#include <numeric>

namespace ozma::live {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds patience{200};

double lost_fraction(const SearchResult& result) {
    const double valid = std::reduce(result.valid_spectra.begin(), result.valid_spectra.end(), 0.0);
    return std::max(1 - valid / to_double(result.valid_spectra.size() * result.axes.spectra()), 0.0);
}

} // namespace

double WatchParts::time_of(std::uint64_t sample) const {
    const std::uint64_t first = sample / 8 * 8;
    return seconds_between(folder.start(), input.window({first, first})->info.start_time.value()) +
           to_double(sample - first) / input.info().sample_rate_hz;
}

SegmentSearch::SegmentSearch(WatchParts& parts, std::size_t index, KnownSignals& known)
    : parts_(parts), index_(index), plan_(parts.plan.segments[index]), known_(known),
      open_(plan_, known,
            [this](IndexRange samples) {
                return search({std::max(samples.first, parts_.plan.samples.first), samples.end}).sightings;
            }),
      done_(parts.plan.samples.first) {}

double SegmentSearch::seconds_of(std::uint64_t samples) const {
    return to_double(samples) / parts_.input.info().sample_rate_hz;
}

// A search goes on from the newest samples if its own are about to be overwritten. One that is known to be too slow
// does so sooner, while the ring still has samples to save. Nor does it keep a user waiting who has asked it to end.
bool SegmentSearch::must_skip(std::uint64_t first, std::uint64_t arrived_end, std::uint64_t backlog_end) const {
    constexpr double most_finishing_s = 30;
    const std::uint64_t lag = arrived_end - first - plan_.length();
    const std::uint64_t ring = parts_.plan.ring_samples;
    if (parts_.is_stopping && lag > plan_.step && load_ * seconds_of(lag) > most_finishing_s)
        return true;
    return !parts_.input.is_replay() && (arrived_end > std::max(first, backlog_end) + ring - ring / 8 ||
                                         (load_ > 1 && loads_ > 2 && lag > ring / 4));
}

void SegmentSearch::run() {
    LiveInput& input = parts_.input;
    const IndexRange wanted = parts_.plan.samples;
    const auto ending_at = [&](std::uint64_t end) {
        return std::max((end - std::min(end, plan_.length())) / plan_.frame * plan_.frame, wanted.first);
    };
    if (plan_.host_cores > 1.5 * to_double(plan_.settings.execution.cores()) && !input.is_replay())
        warn_of_load(plan_.host_cores / to_double(plan_.settings.execution.cores()));
    for (std::uint64_t first = wanted.first;; first += plan_.step) {
        const std::uint64_t planned_end = first + plan_.length();
        input.release(parts_.turns.announce(index_, {first, planned_end}));
        LiveInput::Arrived arrived;
        do {
            RunControl::check_in();
            arrived = input.wait_for(std::min(planned_end, wanted.end), patience);
        } while (arrived.samples.end < std::min(planned_end, wanted.end) && !arrived.has_ended);
        parts_.turns.wait(index_, input.is_replay());

        const std::uint64_t end = std::min(input.wait_for(0, {}).samples.end, wanted.end);
        if (end < planned_end) {
            if (end > done_)
                search_segment({ending_at(end), end}, true);
            return publish(open_.close_all());
        }
        if (must_skip(first, end, arrived.backlog_end)) {
            first = ending_at(end);
            skip_to(first + plan_.before, "too slow");
        }
        search_segment({first, first + plan_.length()}, false);
    }
}

void SegmentSearch::skip_to(std::uint64_t sample, const std::string& cause) {
    if (sample <= done_)
        return;
    publish(open_.close_all());
    const double seconds = seconds_of(sample - done_);
    const std::string name = plan_.name(parts_.input.info().sample_rate_hz);
    parts_.folder.add_gap({parts_.time_of(done_), parts_.time_of(sample)}, seconds, name, cause);
    parts_.folder.update([&](LiveView& view, RecentWaterfall&) { view.status.searches[index_].skipped_s += seconds; });
    parts_.observer.warning(fmt::format("the {} search skips {:.3g} s ({}); gaps.csv lists all such times",
                                        plan_.module->name, seconds, cause));
    known_.pause(seconds);
    done_ = sample;
}

// Whatever the first segment's start-up costs, its progress shows within seconds if the search is far too slow.
SearchResult SegmentSearch::search_recording(const Recording& recording, SearchSettings& settings) {
    constexpr double telling_s = 2;
    settings.false_alarms *= seconds_of(recording.info.samples) / 3600;
    settings.execution.device.open = [device = parts_.backend.device] { return device; };
    if (!parts_.backend.device || parts_.has_device_failed)
        settings.execution.device = {DeviceChoice::Kind::cpu};

    Observer observer{.warning = parts_.observer.warning};
    std::optional<Clock::time_point> start;
    observer.progress = [&](double fraction) {
        if (fraction > 0 && !start)
            start = Clock::now();
        else if (start && seconds_since(*start) > std::max(telling_s, 2 * seconds_of(plan_.step)) &&
                 !parts_.input.is_replay())
            warn_of_load(seconds_since(*start) / std::max(fraction, 1e-3) / seconds_of(plan_.step));
    };
    const SearchPlan plan(recording, settings);
    JobFindings findings = plan.scan({}, settings.execution, {}, {.progress = observer.progress});
    if (findings.fallback && !parts_.has_device_failed.exchange(true)) {
        observer.warning(*findings.fallback + ", which keeps it from now on");
        parts_.folder.update([](LiveView& view, RecentWaterfall&) { view.status.device = Backend{}.name; });
    }
    findings.fallback.reset();
    return plan.conclude(std::move(findings), settings.execution, observer);
}

SegmentSearch::Found SegmentSearch::search(IndexRange samples) {
    std::unique_ptr<Recording> recording = parts_.input.window(samples);
    RecordingInfo& info = recording->info;
    info.captures.front().start_s = seconds_between(parts_.folder.start(), info.start_time.value());
    info.start_time = parts_.folder.start();
    std::string cause;
    for (SearchSettings settings : {plan_.settings, plan_.settings_to_fit})
        try {
            SearchResult result = search_recording(*recording, settings);
            const std::vector<Candidate> rows = std::exchange(result.candidates, {});
            Found found{std::make_shared<const SearchedStretch>(
                SearchedStretch{samples, std::move(recording), std::move(settings), std::move(result)})};
            for (const Candidate& row : rows)
                found.sightings.push_back({row,
                                           row.kind == Kind::line ? samples
                                                                  : IndexRange{samples.first + row.first_sample,
                                                                               samples.first + row.end_sample},
                                           found.stretch});
            return found;
        } catch (const Stopped&) {
            throw;
        } catch (const DeviceError&) { // under --verify
            throw;
        } catch (const std::exception& error) { // the samples are too few, or like no noise
            cause = error.what();
        }
    parts_.observer.warning(fmt::format("the {} search leaves out a segment: {}", plan_.module->name, cause));
    return {};
}

// Whether later samples could not show it to be something else. The start of a longer sweep lies in a part of the band.
bool SegmentSearch::is_plain_pulse(const Sighting& pulse) const {
    const Candidate& row = pulse.row;
    const std::uint64_t end = pulse.stretch->samples.end;
    return row.sigma >= clear_sigma && row.flags.empty() && row.bandwidth_hz > 0.75 * plan_.swept_hz &&
           seconds_of(end - std::min(pulse.samples.end, end)) > 4 * row.width_s.value() + seconds_of(plan_.step) / 16;
}

// A pulse belongs to the segment in whose step its sweep begins. Segments measure that a little differently, so each
// also takes those just before its step, unless they are known. A plain pulse does not wait for its own segment.
void SegmentSearch::search_segment(IndexRange segment, bool is_last) {
    const Clock::time_point start = Clock::now();
    const std::uint64_t own_end = is_last ? segment.end : segment.end - plan_.after;
    Found found = search(segment);
    if (!found.stretch)
        return skip_to(own_end, "not searchable");
    const std::uint64_t own_first = done_ - std::min(done_, plan_.before / 4 + 2 * plan_.frame);
    std::erase_if(found.sightings, [&](const Sighting& one) {
        return one.row.dm ? one.samples.first < own_first || (one.samples.first >= own_end && !is_plain_pulse(one))
                          : one.samples.end <= own_first || (!plan_.is_short && !one.is_lasting());
    });
    if (plan_.longest_burst > 0)
        found.sightings = open_.take(std::move(found.sightings), *found.stretch, is_last);
    known_.look_for_lines(*found.stretch);
    const double lost = lost_fraction(found.stretch->result);
    known_.pause(lost * seconds_of(plan_.step));
    const double picture_s = picture_s_;
    publish(std::move(found.sightings));

    if (const std::uint64_t oldest = parts_.input.wait_for(0, {}).samples.first; oldest > done_ && lost > 0)
        skip_to(std::min(own_end, done_ + whole_up(lost * to_double(own_end - done_))), "too slow");
    show(*found.stretch, own_end - std::exchange(done_, own_end));
    if (!is_last)
        note_load((seconds_since(start) - (picture_s - picture_s_)) / seconds_of(plan_.step));
    // Pictures get a twentieth of the time, while there is time to spare.
    if (load_ < 0.8 || parts_.input.is_replay())
        picture_s_ = std::min(picture_s_ + seconds_of(plan_.step) / 20, 5.0);
    const std::uint64_t oldest = segment.first - std::min(segment.first, parts_.plan.ring_samples);
    known_.forget_before(parts_.time_of(segment.first) - seconds_of(parts_.plan.ring_samples), oldest);
}

void SegmentSearch::publish(std::vector<Sighting> sightings) {
    constexpr std::size_t most_pictures_at_once = 4;
    const std::size_t pictures = picture_s_ > 0 ? std::min(parts_.pictures, most_pictures_at_once) : 0;
    picture_s_ -= parts_.publisher.publish(known_.new_among(std::move(sightings)), pictures);
}

// The first segment also compiles kernels and plans FFTs, so the second one's load replaces its own.
void SegmentSearch::note_load(double load) {
    constexpr double memory_s = 10;
    const double weight =
        std::max(1 / to_double(std::max<std::size_t>(loads_++, 1)), std::min(seconds_of(plan_.step) / memory_s, 1.0));
    load_ = std::lerp(load_, load, weight);
    parts_.folder.update([&](LiveView& view, RecentWaterfall&) { view.status.searches[index_].load = load_; });
    if (load_ > 1 && (loads_ > 2 || !plan_.is_short) && !parts_.input.is_replay())
        warn_of_load(load_);
}

void SegmentSearch::warn_of_load(double load) const {
    parts_.observer.warning(
        fmt::format("this machine cannot keep up: the {} search takes about {:.2g} times as long as "
                    "its samples last, and will skip some; {}, or lower the sample rate",
                    plan_.module->name, std::min(load, 99.0), plan_.way_to_less_time));
}

// The waterfall is from the shortest segments. The spectrum is from those too, until there is a long one.
void SegmentSearch::show(const SearchedStretch& stretch, std::uint64_t searched_samples) {
    const double length_s = seconds_of(stretch.samples.size());
    std::optional<CoarseSpectrum> spectrum;
    if (index_ == 0 || !plan_.is_short)
        spectrum.emplace(stretch.result);
    parts_.folder.update([&](LiveView& view, RecentWaterfall& waterfall) {
        view.status.searches[index_].searched_s += seconds_of(searched_samples);
        const double bin_hz = stretch.result.track_bin_hz.value_or(std::abs(stretch.result.axes.bin_step_hz()));
        view.resolution_hz = view.resolution_hz > 0 ? std::min(view.resolution_hz, bin_hz) : bin_hz;
        if (index_ == 0)
            waterfall.add(*spectrum, stretch.result.axes.start_s() + length_s, seconds_of(plan_.step));
        if (spectrum && length_s > 0.9 * view.spectrum_s)
            std::tie(view.spectrum, view.spectrum_s) = std::pair(std::move(spectrum), length_s);
    });
}

} // namespace ozma::live
