#include "pipeline/evidence/evidence.hpp"

#include "pipeline/evidence/narrowband.hpp"
#include "pipeline/evidence/pulses.hpp"
#include "pipeline/evidence/unit_signals.hpp"
#include "pipeline/search/drift/grid.hpp"

#include <set>

namespace ozma::evidence {
namespace {

// What is left to spend on pictures that each read the recording for themselves.
class Budget {
public:
    Budget(const Subject& subject, double work) : memory_bytes_(subject.memory_bytes()), work_(work) {}

    // The first of a kind is made however long it takes.
    bool allows(Kind kind, const Effort& effort) {
        if (effort.thread_bytes > 2 * memory_bytes_ || (!made_.insert(kind).second && effort.work > work_))
            return false;
        work_ -= std::min(work_, effort.work);
        return true;
    }

private:
    std::uint64_t memory_bytes_;
    double work_;
    std::set<Kind> made_;
};

// Gathers zooms on one set of axes, so that those of a subband share its spectra.
class Zooms {
public:
    Zooms(const Subject& subject, const Axes& axes) : subject_(subject), axes_(axes) {}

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
                paint(subject_, axes_, std::array{&entry.zoom});
            else
                sharing[entry.zoom.subband].push_back(&entry.zoom);
        for (const auto& [subband, zooms] : sharing)
            paint(subject_, axes_, zooms);
        for (const Entry& entry : entries_)
            pictures.emplace_back(picture_of(axes_, entry.zoom, *entry.candidate)).candidate = entry.row;
    }

private:
    struct Entry {
        std::size_t row;
        const Candidate* candidate;
        Zoom zoom;
    };

    const Subject& subject_;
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

// Takes the rows of MultiBeam's signals out of `rows`.
std::vector<Picture> pictures_of_signals(const SearchResult& result, const Subject& subject,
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
    const UnitPictures unit(subject.recording);
    std::vector<Picture> pictures(signals.size());
    run_all(signals.size(), subject.parallelism(unit.thread_bytes()).threads, [&](std::size_t i) {
        pictures[i] = unit.picture(*signals[i].second);
        pictures[i].candidate = signals[i].first;
    });
    return pictures;
}

constexpr double unlimited_work = std::numeric_limits<double>::infinity();

} // namespace

std::vector<Picture> pictures_of(const SearchResult& result, const Recording& recording, const SearchSettings& settings,
                                 std::optional<std::size_t> count) {
    constexpr double least_work = 1e9;
    const Axes& axes = result.axes;
    const Subject subject{recording, settings, result.noise};
    Budget budget(subject, count ? unlimited_work : std::max(least_work, 2 * real(axes.samples())));
    std::vector<std::size_t> rows =
        rows_to_picture(result.candidates, all_rows(result.candidates), count.value_or(default_pictures));
    std::vector<Picture> pictures;
    if (result.multibeam)
        pictures = pictures_of_signals(result, subject, rows);

    const Axes fine = result.drift ? drift::fine_axes(recording.info, settings) : axes;
    Zooms peaks(subject, axes);
    Zooms tracks(subject, fine);
    const std::size_t line_spectra = spectra_for_lines(result, rows);
    for (const std::size_t row : rows) {
        const Candidate& candidate = result.candidates[row];
        if (candidate.kind == Kind::line) {
            peaks.add(row, candidate, line_zoom(axes, candidate, line_spectra), budget);
        } else if (candidate.kind == Kind::spike) {
            peaks.add(row, candidate, spike_zoom(axes, candidate), budget);
        } else if (candidate.kind == Kind::drift) {
            tracks.add(row, candidate, track_zoom(fine, candidate), budget);
        } else {
            const Sky sky = sky_of(subject, axes, candidate);
            const bool folded = candidate.kind == Kind::periodic;
            if (budget.allows(candidate.kind, (folded ? fold_effort : pulse_effort)(sky, candidate)))
                pictures.emplace_back((folded ? fold_picture : pulse_picture)(sky, candidate)).candidate = row;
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
    const Subject subject{recording, settings,
                          recording.info.spectra ? std::optional(estimate_noise(recording, axes)) : std::nullopt};
    Budget budget(subject, unlimited_work);
    Zooms zooms(subject, axes);
    for (std::size_t row = 0; row < tracks.size(); ++row)
        zooms.add(row, tracks[row], track_zoom(axes, tracks[row]), budget);
    std::vector<Picture> pictures;
    zooms.finish(pictures);
    return pictures;
}

} // namespace ozma::evidence
