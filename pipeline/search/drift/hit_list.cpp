#include "pipeline/search/drift/outputs.hpp"

#include "pipeline/input/file.hpp"
#include "pipeline/search/drift/findings.hpp"

#include <fmt/core.h>

#include <cmath>

namespace ozma::drift {
namespace {

// Readers go by line number, and split the header at tabs and colons.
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
        if (hit.kind != Kind::drift)
            continue;
        const auto mhz_at = [&](double time_s) {
            return (hit.frequency_hz + *hit.drift_hz_per_s * (time_s - hit.time_s)) / 1e6;
        };
        const double first_mhz = mhz_at(drift.start_s + drift.spectrum_s / 2);
        text += fmt::format(
            "{0:06}\t{1:10.6f}\t{2:10.6f}\t{3:14.6f}\t{3:14.6f}\t{4}\t{5:14.6f}\t{6:14.6f}\t0.0\t{7:14.6f}\t{8}\t1\t\n",
            ++number, *hit.drift_hz_per_s, *hit.snr, first_mhz, hit.fine_bin, mhz_at(hit.time_s),
            mhz_at(hit.time_s + *hit.width_s), 0.0, hit.channel);
    }
    return text;
}

bool is_own_hit_list(const std::filesystem::path& path) {
    std::error_code ignored;
    return is_regular_file(path, ignored) && File(path).text(0, own_rule.size()) == own_rule;
}

} // namespace

ExtraFile hit_list_file() {
    return {"candidates.dat", hit_list, is_own_hit_list};
}

} // namespace ozma::drift
