#include "pipeline/pictures/pictures.hpp"

#include "pipeline/pictures/narrowband.hpp"
#include "pipeline/search/pulse/pictures/pulses.hpp"
#include "pipeline/setiathome/signal_pictures.hpp"
#include "pipeline/stages/track_sum/grid.hpp"

#include <set>
#include <utility>

namespace ozma::pictures {
namespace {

// What is left to spend on pictures that each read the recording for themselves.
class Budget {
public:
    Budget(const PictureContext& context, double work) : context_(context), work_(work) {}

    // The first of a kind is made however long it takes.
    bool allows(Kind kind, const Effort& effort) {
        if (effort.thread_bytes > 2 * context_.memory_bytes() || (!made_.insert(kind).second && effort.work > work_))
            return false;
        work_ -= std::min(work_, effort.work);
        const double before =
            std::exchange(spent_, spent_ + effort.work / to_double(context_.parallelism(effort.thread_bytes).threads));
        if (before <= noticed_work && spent_ > noticed_work)
            context_.observer.notice("reading the recording again for the pictures; --pictures 0 would skip that");
        return true;
    }

private:
    static constexpr double noticed_work = 2e9; // some seconds

    const PictureContext& context_;
    double work_;
    double spent_ = 0; // by each thread
    std::set<Kind> made_;
};

// Gathers zooms on one set of axes, so that those of a subband share its spectra.
class Zooms {
public:
    Zooms(const PictureContext& context, const Axes& axes) : context_(context), axes_(axes) {}

    void add(std::size_t row, const Candidate& candidate, Zoom zoom, Budget& budget) {
        Effort effort = effort_of(axes_, zoom);
        effort.work = needs_own_spectra(axes_, zoom) ? effort.work : 0;
        if (budget.allows(candidate.kind, effort))
            entries_.push_back({row, &candidate, std::move(zoom)});
    }

    void finish(std::vector<Picture>& pictures) {
        std::map<std::size_t, std::vector<Zoom*>> sharing;
        for (Entry& entry : entries_)
            if (needs_own_spectra(axes_, entry.zoom))
                paint(context_, axes_, std::array{&entry.zoom});
            else
                sharing[entry.zoom.subband].push_back(&entry.zoom);
        for (const auto& [subband, zooms] : sharing)
            paint(context_, axes_, zooms);
        for (const Entry& entry : entries_)
            pictures.emplace_back(picture_of(axes_, entry.zoom, *entry.candidate)).candidate = entry.row;
    }

private:
    struct Entry {
        std::size_t row;
        const Candidate* candidate;
        Zoom zoom;
    };

    const PictureContext& context_;
    const Axes& axes_;
    std::vector<Entry> entries_;
};

// All lines together get a sixty-fourth of the samples, or all those of a short recording.
std::size_t spectra_for_lines(const SearchResult& result, std::span<const std::size_t> rows) {
    constexpr std::uint64_t least_samples = std::uint64_t{1} << 24;
    std::set<std::size_t> subbands;
    for (const std::size_t row : rows)
        if (result.candidates[row].kind == Kind::line)
            subbands.insert(result.candidates[row].subband);
    const Axes& axes = result.axes;
    return std::max(least_samples, axes.samples() / 64) /
           (std::max<std::size_t>(subbands.size(), 1) * axes.bins() * axes.recording().polarizations);
}

// The drift search's own axes may lack some of the result's lanes.
Zoom found_track_zoom(const SearchResult& result, const Axes& fine, const Candidate& track, double snr) {
    const std::size_t channels = fine.recording().group_channels;
    const std::optional<std::size_t> lane = fine.lane_like(result.axes.lane_of(track.subband));
    return track_zoom(fine, track, lane ? *lane * channels + track.subband % channels : subband_for(fine, track), snr);
}

// Where the tracks would take too long, all are shown fainter rather than some not at all.
double snr_for_tracks(const SearchResult& result, std::span<const std::size_t> rows, const Axes& axes, double work) {
    constexpr double least_snr = 8;
    const auto fits = [&](double snr) {
        double needed = 0;
        for (const std::size_t row : rows)
            if (const Candidate& track = result.candidates[row]; track.kind == Kind::drift)
                needed += effort_of(axes, found_track_zoom(result, axes, track, snr)).work;
        return needed <= work;
    };
    double snr = ample_snr;
    while (snr > least_snr && !axes.recording().spectra && !fits(snr))
        snr = std::max(snr * 0.8, least_snr);
    return snr;
}

// Takes the rows of MultiBeam's signals out of `rows`.
std::vector<Picture> pictures_of_signals(const SearchResult& result, const PictureContext& context,
                                         std::vector<std::size_t>& rows) {
    std::vector<std::pair<std::size_t, const multibeam::Signal*>> signals;
    std::erase_if(rows, [&](std::size_t row) {
        const multibeam::Signal* const signal = signal_of(result.candidates[row], *result.multibeam);
        if (signal != nullptr)
            signals.emplace_back(row, signal);
        return signal != nullptr;
    });
    if (signals.empty())
        return {};
    const UnitPictures unit(context.recording);
    std::vector<Picture> pictures(signals.size());
    run_all(signals.size(), context.parallelism(unit.thread_bytes()).threads, [&](std::size_t i) {
        pictures[i] = unit.picture(*signals[i].second);
        pictures[i].candidate = signals[i].first;
    });
    return pictures;
}

constexpr double unlimited_work = std::numeric_limits<double>::infinity();

} // namespace

std::vector<Picture> pictures_of(const SearchResult& result, const Recording& recording, const SearchSettings& settings,
                                 std::optional<std::size_t> count, const Observer& observer) {
    const Axes& axes = result.axes;
    const PictureContext context{recording, settings, result.noise, observer};
    // The pulse search is much the slower, so its pictures may take more passes over the samples.
    const auto work_of = [&](double passes) {
        constexpr double least_work = 2e9;
        return count ? unlimited_work : std::max(least_work, passes * to_double(axes.samples()));
    };
    const double track_work = work_of(0.5);
    Budget budget(context, track_work);
    Budget pulse_budget(context, work_of(6));
    std::vector<std::size_t> rows =
        rows_to_picture(result.candidates, all_rows(result.candidates), count.value_or(default_pictures));
    std::vector<Picture> pictures;
    if (result.multibeam)
        pictures = pictures_of_signals(result, context, rows);

    const Axes fine = result.drift ? drift::fine_axes(recording.info, settings) : axes;
    Zooms peaks(context, axes);
    Zooms tracks(context, fine);
    const std::size_t line_spectra = spectra_for_lines(result, rows);
    const double track_snr = snr_for_tracks(result, rows, fine, track_work);
    for (const std::size_t row : rows) {
        const Candidate& candidate = result.candidates[row];
        if (candidate.kind == Kind::line) {
            peaks.add(row, candidate, line_zoom(axes, candidate, line_spectra), budget);
        } else if (candidate.kind == Kind::spike) {
            peaks.add(row, candidate, spike_zoom(axes, candidate), budget);
        } else if (candidate.kind == Kind::drift) {
            tracks.add(row, candidate, found_track_zoom(result, fine, candidate, track_snr), budget);
        } else {
            const PulseRun pulse_run = run_holding(context, axes, candidate);
            const bool folded = candidate.kind == Kind::periodic;
            if (pulse_budget.allows(candidate.kind, (folded ? fold_effort : pulse_effort)(pulse_run, candidate)))
                pictures.emplace_back((folded ? fold_picture : pulse_picture)(pulse_run, candidate)).candidate = row;
        }
    }
    peaks.finish(pictures);
    tracks.finish(pictures);
    std::ranges::sort(pictures, {}, &Picture::candidate);
    return pictures;
}

std::vector<Picture> pictures_of_tracks(std::span<const Candidate> tracks, const Recording& recording,
                                        const SearchSettings& settings) {
    const Axes axes = drift::fine_axes(recording.info, settings);
    const PictureContext context{
        recording, settings, recording.info.spectra ? std::optional(estimate_noise(recording, axes)) : std::nullopt};
    Budget budget(context, unlimited_work);
    Zooms zooms(context, axes);
    for (std::size_t row = 0; row < tracks.size(); ++row)
        zooms.add(row, tracks[row], track_zoom(axes, tracks[row], subband_for(axes, tracks[row])), budget);
    std::vector<Picture> pictures;
    zooms.finish(pictures);
    return pictures;
}

} // namespace ozma::pictures
