#include "pipeline/search/drift/outputs.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/input/file.hpp"
#include "pipeline/output/comparable.hpp"
#include "pipeline/output/digits.hpp"
#include "pipeline/output/hdf5.hpp"
#include "pipeline/output/report/facts.hpp"
#include "pipeline/output/report/share.hpp"
#include "pipeline/pictures/narrowband.hpp"
#include "pipeline/search/drift/drift_search.hpp"
#include "pipeline/search/drift/findings.hpp"
#include "pipeline/stages/noise/stored_noise.hpp"

#include <fmt/core.h>

#include <cmath>

namespace ozma::drift {
namespace {

// The pictures may take the work of half a pass over the samples.
constexpr double picture_passes = 0.5;

// The drift search's own axes may lack some of the result's lanes.
pictures::Zoom found_track_zoom(const SearchResult& result, const Axes& fine, const Candidate& track, double snr) {
    const std::size_t channels = fine.recording().group_channels;
    const std::optional<std::size_t> lane = fine.lane_like(result.axes.lane_of(track.subband));
    return pictures::track_zoom(
        fine, track, lane ? *lane * channels + track.subband % channels : pictures::subband_for(fine, track), snr);
}

// The S/N to draw tracks at. If the pictures would take too long, all use fewer spectra, so that none is left out.
double snr_for_tracks(const SearchResult& result, std::span<const std::size_t> rows, const Axes& axes, double work) {
    constexpr double least_snr = 8;
    const auto fits = [&](double snr) {
        double needed = 0;
        for (const std::size_t row : rows)
            needed += effort_of(axes, found_track_zoom(result, axes, result.candidates[row], snr)).work;
        return needed <= work;
    };
    double snr = pictures::ample_snr;
    while (snr > least_snr && !axes.recording().spectra && !fits(snr))
        snr = std::max(snr * 0.8, least_snr);
    return snr;
}

// turboSETI's .dat format. Its readers go by line number, and split the header at tabs and colons.
constexpr std::string_view long_rule = "# -------------------------- o --------------------------\n";
constexpr std::string_view own_rule = "# ------------------------ Ozma -------------------------\n";
constexpr std::string_view short_rule = "# --------------------------\n";
constexpr std::string_view column_names = "# Top_Hit_# \tDrift_Rate \tSNR \tUncorrected_Frequency "
                                          "\tCorrected_Frequency \tIndex \tfreq_start \tfreq_end \tSEFD "
                                          "\tSEFD_freq \tCoarse_Channel_Number \tFull_number_of_hits \t\n";

std::string plain(std::string text) {
    std::ranges::replace_if(
        text, [](unsigned char c) { return c < ' ' || c > '~' || c == ':'; }, '_');
    return text.empty() ? "unknown" : text;
}

std::string sexagesimal(double angle, char unit) {
    const long long milliseconds = std::llround(std::min(std::abs(angle), 360.0) * 3600e3);
    return fmt::format("{}{}{}{:02}m{:02}.{:03}s", angle < 0 ? "-" : "", milliseconds / 3600'000, unit,
                       milliseconds / 60'000 % 60, milliseconds / 1000 % 60, milliseconds % 1000);
}

std::string header(const SearchResult& result) {
    const RecordingInfo& info = result.axes.recording();
    const Outcome& drift = result.outcomes.at<Outcome>();
    return fmt::format("{}# File ID: {} \n{}# Source:{}\n# MJD: {:.12f}\tRA: {}\tDEC: {}\n"
                       "# DELTAT: {:.6f}\tDELTAF(Hz): {:.6f}\tmax_drift_rate: {:.6f}\tobs_length: {:.6f}\n{}{}{}",
                       own_rule, plain(info.name.filename().string()), long_rule, plain(info.source.name),
                       info.start_time ? to_mjd(*info.start_time) + drift.start_s / 86400 : 0,
                       sexagesimal(info.source.ra_hours.value_or(0), 'h'),
                       sexagesimal(info.source.dec_degrees.value_or(0), 'd'), drift.spectrum_s,
                       std::copysign(drift.resolution_hz, result.axes.bin_step_hz()), drift.max_drift_hz_per_s,
                       drift.duration_s, short_rule, column_names, short_rule);
}

std::string hit_list(const SearchResult& result) {
    const Outcome& drift = result.outcomes.at<Outcome>();
    std::string text = header(result);
    std::size_t number = 0;
    for (const Candidate& hit : result.candidates) {
        if (hit.search != "drift")
            continue;
        const auto mhz_at = [&](double time_s) {
            return (hit.frequency_hz + *hit.drift_hz_per_s * (time_s - hit.time_s)) / 1e6;
        };
        const double first_mhz = mhz_at(drift.start_s + drift.spectrum_s / 2);
        text += fmt::format(
            "{0:06}\t{1:10.6f}\t{2:10.6f}\t{3:14.6f}\t{3:14.6f}\t{4}\t{5:14.6f}\t{6:14.6f}\t0.0\t{7:14.6f}\t{8}\t1\t\n",
            ++number, *hit.drift_hz_per_s, *rounded(hit).snr, first_mhz, hit.fine_bin, mhz_at(hit.time_s),
            mhz_at(hit.time_s + *hit.width_s), 0.0, hit.channel);
    }
    return text;
}

bool is_own_hit_list(const std::filesystem::path& path) {
    std::error_code ignored;
    return is_regular_file(path, ignored) && File(path).text(0, own_rule.size()) == own_rule;
}

} // namespace

std::vector<Picture> draw(const PictureContext& context, const SearchResult& result,
                          std::span<const std::size_t> rows) {
    const Axes fine = fine_axes(context.recording.info, context.settings);
    pictures::Budget budget(context, result.axes, picture_passes);
    pictures::Zooms zooms(context, fine, budget);
    const double snr = snr_for_tracks(result, rows, fine, budget.work());
    for (const std::size_t row : rows)
        zooms.add(row, result.candidates[row], found_track_zoom(result, fine, result.candidates[row], snr));
    return zooms.paint_all();
}

std::vector<Picture> pictures_of_tracks(std::span<const Candidate> tracks, const Recording& recording,
                                        const SearchSettings& settings) {
    const Axes axes = fine_axes(recording.info, settings);
    const PictureContext context{
        recording, settings, recording.info.spectra ? std::optional(estimate_noise(recording, axes)) : std::nullopt};
    pictures::Budget budget(context, axes, picture_passes);
    pictures::Zooms zooms(context, axes, budget);
    for (std::size_t row = 0; row < tracks.size(); ++row)
        zooms.add(row, tracks[row], pictures::track_zoom(axes, tracks[row], pictures::subband_for(axes, tracks[row])));
    return zooms.paint_all();
}

void write(H5::Group& group, const SearchResult& result) {
    const Outcome& drift = result.outcomes.at<Outcome>();
    set_attribute(group, "resolution_hz", drift.resolution_hz);
    set_attribute(group, "spectrum_s", drift.spectrum_s);
    set_attribute(group, "smeared", drift.smeared);
    set_attribute(group, "max_drift_hz_per_s", drift.max_drift_hz_per_s);
    set_attribute(group, "start_s", drift.start_s);
    set_attribute(group, "duration_s", drift.duration_s);
    set_attribute(group, "track_s", drift.track_s);
    set_attribute(group, "threshold_snr", drift.threshold_snr);
    add_share(group, drift.share);
    std::vector<double> edges_hz;
    for (const Interval& band : drift.bands_hz)
        edges_hz.insert(edges_hz.end(), {band.low, band.high});
    add_dataset(group, "bands_hz", edges_hz, {drift.bands_hz.size(), 2});
    add_candidates(group.createGroup("left_out"), drift.left_out, result);
    add_digest(group, drift.digest);
}

void describe(const report::Spectra& spectra, report::SearchFacts& searches) {
    const ResultsReader& file = spectra.file();
    const auto drift = [&](const std::string& name) { return file.number("drift", name); };
    const std::string summed = file.has("drift", "track_s") ? " over " + report::seconds_text(drift("track_s")) : "";
    searches.sensitivity.emplace_back("Drifting signals",
                                      fmt::format("S/N {:.1f} along a track, in bins of {}{}, up to ±{:.4g} Hz/s",
                                                  drift("threshold_snr"), with_prefix(drift("resolution_hz"), "Hz"),
                                                  summed, drift("max_drift_hz_per_s")));
    searches.resolution_hz = std::min(searches.resolution_hz, drift("resolution_hz"));
    describe_share(file, "drift", searches);
    if (const std::size_t tracks = file.texts("drift/left_out/kind").size(); tracks > 0)
        searches.masked.emplace_back("Tracks",
                                     counted(tracks, "track") + " fell in a mask, or under --min-snr or --min-drift");
}

// Subtracting a signal changes the powers around it, so the digest holds only where there is none.
void read_for_comparison(const ResultsReader& file, Comparable& comparable) {
    comparable.left_out = file.candidates("drift/left_out");
    comparable.track_bin_hz = file.number("drift", "resolution_hz");
    comparable.read_digest(file, "drift", "the drift search's tracks",
                           comparable.left_out.empty() &&
                               std::ranges::count(comparable.candidates, Kind::drift, &Candidate::kind) == 0);
}

ExtraFile hit_list_file() {
    return {"candidates.dat", hit_list, is_own_hit_list};
}

} // namespace ozma::drift
