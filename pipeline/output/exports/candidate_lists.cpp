#include "pipeline/output/exports/candidate_lists.hpp"

#include "pipeline/core/dispersion.hpp"
#include "pipeline/core/names.hpp"
#include "pipeline/output/digits.hpp"
#include "pipeline/result/runs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace ozma {
namespace {

// A path starts with a slash, so a spreadsheet finds no formula in it.
std::string path_cell(const std::filesystem::path& path) {
    const std::string text = (weakly_canonical(absolute(path).parent_path()) / path.filename()).string();
    return text.find_first_of(",\"\r\n") == std::string::npos ? text : '"' + replaced(text, "\"", "\"\"") + '"';
}

} // namespace

// PulsarX folds with the phase F0 t + F1 t^2 / 2 + F2 t^3 / 6, where t counts from the middle of the whole recording
// unless --pepoch is given. Its versions differ in the sign of `acc`, but use that only where F1 is 0.
std::string pulsarx_list(const SearchResult& result) {
    const RecordingInfo& info = result.axes.recording();
    const double epoch_s = info.duration_s() / 2;
    std::string text = "#id dm acc F0 F1 F2 S/N\n";
    if (const std::optional<UtcTime> epoch = info.start_time ? time_after(*info.start_time, epoch_s) : std::nullopt)
        text += fmt::format("#pepoch {:.11f}\n", to_mjd(*epoch));
    std::size_t id = 0;
    for (const Candidate& row : result.candidates) {
        if (row.kind != Kind::periodic || !row.period_s)
            continue;
        const double hz = 1 / *row.period_s;
        const double f2 = -hz * row.jerk_m_s3.value_or(0) / light_m_s;
        const double own_f1 = -hz * row.accel_m_s2.value_or(0) / light_m_s;
        const double later_s = epoch_s - period_epoch_s(result.axes, row);
        const double f1 = own_f1 + f2 * later_s;
        const double f0 = hz + (own_f1 + f2 * later_s / 2) * later_s;
        // Adding 0 turns -0 into 0.
        text += fmt::format("{} {:.9g} {:.9g} {:.15g} {:.12g} {:.9g} {:.2f}\n", ++id, row.dm.value_or(0),
                            -f1 / f0 * light_m_s + 0.0, f0, f1 + 0.0, f2 + 0.0, row.snr.value_or(row.sigma));
    }
    return text;
}

std::string fetch_list(const SearchResult& result, std::span<const std::filesystem::path> files) {
    const std::string file = path_cell(files.front());
    std::string text = "file,snr,stime,width,dm,label,chan_mask_path,num_files\n";
    for (const Candidate& row : result.candidates) {
        if (row.kind != Kind::pulse || !row.dm || !row.width_s)
            continue;
        const Candidate pulse = rounded(row);
        const double samples = std::max(*row.width_s * result.axes.recording().sample_rate_hz, 1.0);
        text += fmt::format("{},{},{:.12g},{},{:.9g},0,,{}\n", file, pulse.snr.value_or(pulse.sigma), pulse.time_s,
                            std::lround(std::log2(samples)), *pulse.dm, files.size());
    }
    return text;
}

} // namespace ozma
