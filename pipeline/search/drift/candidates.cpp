#include "pipeline/search/drift/candidates.hpp"

#include "pipeline/core/statistics.hpp"
#include "pipeline/result/places.hpp"

#include <map>
#include <utility>

namespace ozma::drift {
namespace {

constexpr double steady_bins = 0.75; // a track that moves less cannot be told from one that does not move
constexpr std::size_t long_list = 4096;

double end_hz(const Candidate& candidate) {
    return candidate.frequency_hz + *candidate.drift_hz_per_s * *candidate.width_s;
}

} // namespace

CandidateList::CandidateList(const TrackPlan& plan, const SearchSettings& settings, DriftFindings& findings)
    : plan_(plan), settings_(settings), findings_(findings), earlier_(findings.loose.size()) {}

// The peak is either the loose tracks while their vector grows, or two time segments' tracks plus the closed ones.
std::uint64_t CandidateList::memory_bytes(const SearchSettings& settings) {
    constexpr std::uint64_t beyond_any_memory = std::uint64_t{1} << 40;
    return 4 * std::min<std::uint64_t>(settings.max_candidates, beyond_any_memory) * sizeof(FoundTrack);
}

void CandidateList::add(const FoundTrack& entry) {
    const auto is_the_same = [&](const FoundTrack& other) {
        const double last = to_double(plan_.time_segments[entry.time_segment].size() - 1);
        return other.time_segment == entry.time_segment &&
               std::max(std::abs(other.track.start - entry.track.start),
                        std::abs(other.track.at(last) - entry.track.at(last))) <=
                   std::min(other.half_width, entry.half_width);
    };
    if (entry.borderline && std::ranges::any_of(std::span(findings_.loose).first(earlier_), is_the_same))
        return;
    const std::size_t most = 2 * settings_.max_candidates + 1000;
    // A vector that grows holds its entries twice, while room that is only reserved takes no memory.
    if (findings_.loose.size() >= long_list)
        findings_.loose.reserve(std::min(most, 64 * long_list));
    findings_.loose.push_back(entry);
    if (findings_.loose.size() >= most) {
        keep_strongest(findings_.loose);
        earlier_ = earlier_ > 0 ? findings_.loose.size() : 0; // they are now among the others
    }
}

void CandidateList::add(const Signal& signal, std::size_t time_segment, bool borderline) {
    const Axes& axes = plan_.axes;
    const IndexRange rows = plan_.time_segments[time_segment];
    const Track track = signal.track;
    const auto bin_in = [&](const ColumnLayout::Piece& piece, double row) {
        return (track.at(row) - to_double(piece.origin)) / to_double(plan_.bin_columns);
    };

    // A track belongs to the first subband that it is in.
    const std::vector<ColumnLayout::Piece>& pieces = plan_.layout.pieces();
    const ColumnLayout::Piece* piece = &pieces[plan_.layout.nearest_piece(track.start)];
    for (double row = 1; !piece->columns.holds(std::llround(track.at(row - 1))) && row < to_double(rows.size()); ++row)
        piece = &pieces[plan_.layout.nearest_piece(track.at(row))];
    const double bin = bin_in(*piece, -0.5);
    std::ptrdiff_t wanted = 0; // rows in which the track is in a wanted bin, less those in an unwanted one
    for (std::size_t row = 0; row < rows.size(); ++row)
        if (const ColumnLayout::Piece& here = pieces[plan_.layout.nearest_piece(track.at(to_double(row)))];
            here.columns.holds(std::llround(track.at(to_double(row)))))
            wanted += axes.is_wanted(here.subband, nearest_bin(axes, bin_in(here, to_double(row)))) ? 1 : -1;

    const double step_hz = axes.bin_step_hz(piece->subband);
    const std::uint64_t first = rows.first * plan_.row_spectra;
    const std::uint64_t end = std::min<std::uint64_t>(rows.end * plan_.row_spectra, axes.end_spectrum());
    add({{.kind = Kind::drift,
          .channel = axes.channel_of(piece->subband),
          .bin = nearest_bin(axes, bin),
          .time_s = axes.start_s() + to_double(first) * axes.spectrum_s(),
          .frequency_hz = axes.frequency_hz(piece->subband, 0) + bin * step_hz,
          .drift_hz_per_s = track.slope / to_double(plan_.bin_columns) * step_hz / plan_.row_s() + 0.0, // never -0
          .width_s = to_double(end - first) * axes.spectrum_s(),
          .kurtosis = signal.kurtosis,
          .bandwidth_hz = signal.width ? std::optional(*signal.width / to_double(plan_.bin_columns) * plan_.bin_hz())
                                       : std::nullopt,
          .subband = piece->subband},
         signal.sum,
         signal.unsteady,
         signal.width.has_value(),
         wanted >= 0,
         time_segment,
         track,
         std::max(signal.half_width, plan_.cell(track.slope)),
         borderline});
}

double CandidateList::cell_hz(const Candidate& candidate) const {
    return std::max(plan_.bin_hz(), plan_.stored() ? std::abs(*candidate.drift_hz_per_s) * plan_.row_s() : 0);
}

void CandidateList::join() {
    std::vector<FoundTrack> loose = std::exchange(findings_.loose, {});
    earlier_ = 0;
    std::ranges::sort(loose, {}, [](const FoundTrack& entry) {
        return std::tuple(entry.time_segment, -entry.sum.snr(), entry.track.start);
    });
    if (!loose.empty() && loose.front().time_segment == loose.back().time_segment)
        return join_time_segment(std::move(loose));
    for (auto first = loose.begin(); first != loose.end();) {
        const auto end = std::ranges::upper_bound(loose, first->time_segment, {}, &FoundTrack::time_segment);
        join_time_segment({std::exchange(first, end), end});
    }
}

void CandidateList::join_time_segment(std::vector<FoundTrack> entries) {
    std::vector<FoundTrack>& open = findings_.open;
    const std::size_t antenna_channels = plan_.axes.recording().channels() / plan_.axes.recording().antennas;
    std::multimap<double, FoundTrack> earlier; // by where they end
    for (const FoundTrack& entry : open)
        earlier.emplace(end_hz(entry.candidate), entry);
    for (FoundTrack& entry : entries) {
        const Candidate next = entry.candidate;
        const double slack_hz = 2 * cell_hz(next);
        const auto last = earlier.upper_bound(next.frequency_hz + slack_hz);
        const auto match =
            std::find_if(earlier.lower_bound(next.frequency_hz - slack_hz), last, [&](const auto& other) {
                const Candidate& before = other.second.candidate;
                return before.channel / antenna_channels == next.channel / antenna_channels &&
                       next.time_s < before.time_s + *before.width_s + plan_.row_s() &&
                       std::abs(*before.drift_hz_per_s - *next.drift_hz_per_s) * *next.width_s < 2 * slack_hz;
            });
        if (match == last)
            continue;
        const FoundTrack before = earlier.extract(match).mapped();
        Candidate& whole = entry.candidate = before.candidate;
        whole.width_s = next.time_s + *next.width_s - whole.time_s;
        whole.drift_hz_per_s = (end_hz(next) - whole.frequency_hz) / *whole.width_s;
        if (whole.kurtosis && next.kurtosis)
            whole.kurtosis = std::lerp(*whole.kurtosis, *next.kurtosis, *next.width_s / *whole.width_s);
        whole.bandwidth_hz = std::max(whole.bandwidth_hz, next.bandwidth_hz);
        entry.sum += before.sum;
        entry.unsteady = entry.unsteady || before.unsteady;
        entry.wide = entry.wide || before.wide;
        entry.wanted = entry.wanted || before.wanted;
    }
    open.clear();
    for (const auto& [hz, entry] : earlier)
        open.push_back(entry);
    close(open);
    open = std::move(entries);
}

bool CandidateList::has_zero_drift(const Candidate& candidate) const {
    return std::abs(*candidate.drift_hz_per_s) * *candidate.width_s < steady_bins * plan_.bin_hz();
}

// Whether the track ends within half a cell of the fastest that was searched, so that its signal may be faster still.
bool CandidateList::is_fastest(const Candidate& candidate) const {
    const double spare_hz_per_s = plan_.max_drift_hz_per_s - std::abs(*candidate.drift_hz_per_s);
    return !has_zero_drift(candidate) && spare_hz_per_s * *candidate.width_s < cell_hz(candidate) / 2;
}

// Noise gives a steady line some fitted drift, which must not lift it over a small minimum.
bool CandidateList::passes_cuts(const FoundTrack& entry) const {
    const double drift = has_zero_drift(entry.candidate) ? 0 : std::abs(*entry.candidate.drift_hz_per_s);
    return entry.wanted && drift >= settings_.own.get<DriftSettings>().min_hz_per_s.value_or(0) &&
           entry.sum.snr() >= settings_.own.get<DriftSettings>().min_snr.value_or(0);
}

void CandidateList::close(std::vector<FoundTrack>& entries) {
    if (findings_.closed.empty())
        findings_.closed.swap(entries);
    findings_.closed.insert(findings_.closed.end(), entries.begin(), entries.end());
    entries = std::vector<FoundTrack>();
    keep_strongest(findings_.closed);
}

void CandidateList::keep_strongest(std::vector<FoundTrack>& entries) {
    if (entries.size() <= settings_.max_candidates)
        return;
    std::ranges::sort(entries, {}, [&](const FoundTrack& entry) { // a stable sort would take as much memory again
        return std::tuple(!passes_cuts(entry), -entry.sum.snr(), entry.time_segment, entry.track.start);
    });
    findings_.overflowed = findings_.overflowed || passes_cuts(entries[settings_.max_candidates]);
    entries.resize(settings_.max_candidates);
}

CandidateList::Sorted CandidateList::finish() {
    join();
    close(findings_.open);
    Sorted candidates;
    const std::vector<FoundTrack> closed = std::exchange(findings_.closed, {});
    candidates.reported.reserve(closed.size());
    for (const FoundTrack& entry : closed) {
        Candidate& found =
            (passes_cuts(entry) ? candidates.reported : candidates.left_out).emplace_back(entry.candidate);
        found.power = entry.sum.ratio();
        found.snr = entry.sum.snr();
        found.sigma = sigma_of(log_sum_chance(entry.sum.gamma_shape(), entry.sum.gamma_shape() * found.power));

        const double step_hz = plan_.axes.bin_step_hz(found.subband);
        const double first_bin = bin_at(plan_.axes, found.subband, found.frequency_hz);
        const double moved_bins = (end_hz(found) - found.frequency_hz) / step_hz;
        found.flags = place_flags(plan_.axes, first_bin, first_bin + moved_bins);
        if (is_fastest(found) && std::ranges::count(found.flags, Flag::edge) == 0)
            found.flags.push_back(Flag::edge);
        for (const auto& [flag, applies] : {std::pair(Flag::wide, entry.wide),
                                            {Flag::zero_drift, has_zero_drift(found)},
                                            {Flag::rfi, entry.unsteady}})
            if (applies)
                found.flags.push_back(flag);
    }
    return candidates;
}

} // namespace ozma::drift
