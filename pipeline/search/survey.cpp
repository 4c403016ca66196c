#include "pipeline/search/survey.hpp"

#include "pipeline/core/number.hpp"

namespace ozma {

void Survey::add_powers(const LaneScan& scan, std::vector<double>& sums) const {
    add_to(sums, scan.sums);
}

void Survey::add(std::uint64_t index, const std::vector<LaneScan>& tile) {
    totals_.tiles[index] = 1;
    for (const LaneScan& scan : tile) {
        SurveyTotals::Lane& lane = totals_.lanes[scan.lane];
        lane.spectra += scan.spectra;
        add_powers(scan, lane.sums);
        add_to(lane.blanks, scan.blanks);
        add_to(lane.excess, scan.excess);
        for (const WaterfallStrip& strip : scan.strips)
            totals_.waterfall.add(strip);
        for (const SpikeCrossing& crossing : scan.crossings)
            if (wants(crossing))
                part_.is_whole() ? totals_.spikes.add(crossing) : totals_.crossings.push_back(crossing);
    }
}

} // namespace ozma
