// The report.html of a watch.
#pragma once

#include "pipeline/live/band_history.hpp"
#include "pipeline/live/journal.hpp"
#include "pipeline/live/status.hpp"

namespace ozma::live {

/// A candidate's picture, drawn once.
struct DrawnPicture {
    DrawnPicture(const Picture& picture, Candidate its_row, std::size_t its_number);

    Candidate row;
    std::size_t number; ///< in candidates.csv, from 1
    std::string caption;
    std::string panels_html;
};

/// All that the page shows.
struct LiveView {
    std::string title;
    Status status;
    std::string stream; ///< what its samples are
    bool has_sky_frequencies = true;
    double resolution_hz = 0;
    std::vector<Candidate> latest{}; ///< oldest first
    std::map<UtcTime, CandidateJournal::HourCounts> hours{};
    std::optional<Panel> waterfall{};
    std::optional<CoarseSpectrum> spectrum{};
    double spectrum_s = 0;                                      ///< that it is the mean of
    std::deque<std::shared_ptr<const DrawnPicture>> pictures{}; ///< newest first
};

/// It reloads itself while the watch is running.
std::string live_report(const LiveView& view);

} // namespace ozma::live
