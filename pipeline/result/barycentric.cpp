#include "pipeline/result/barycentric.hpp"

#include "pipeline/core/dispersion.hpp"
#include "pipeline/input/barycenter.hpp"
#include "pipeline/input/sky_position.hpp"
#include "pipeline/result/runs.hpp"

namespace ozma {

void add_barycentric(SearchResult& result, const Observer& observer) {
    const RecordingInfo& info = result.axes.recording();
    const std::optional<SkyPosition> position = position_of(info.source);
    const bool is_barycentric = info.source.time_frame == TimeFrame::barycentric;
    std::optional<BarycentricDelay> delay;
    if (info.source.time_frame == TimeFrame::topocentric && info.start_time && info.source.site && position)
        delay.emplace(*info.start_time, *info.source.site, *position);
    else if (!is_barycentric)
        return;

    for (Candidate& row : result.candidates) {
        if (!row.dm)
            continue;
        if (delay && !has_erfa)
            return observer.notice(erfa_is_missing);
        if (row.period_s)
            row.barycentric_period_s =
                *row.period_s * (1 + (delay ? delay->rate_at(period_epoch_s(result.axes, row)) : 0));
        const std::optional<double> dispersion_s = dispersion_delay_s(info, *row.dm, row.frequency_hz);
        if (!dispersion_s || !info.start_time)
            continue;
        const double time_s = row.time_s - *dispersion_s;
        if (const auto moment = time_after(*info.start_time, time_s + (delay ? delay->at(time_s) : 0)))
            row.barycentric_mjd = to_mjd(*moment);
    }
}

std::optional<double> dispersion_delay_s(const RecordingInfo& info, double dm, double hz) {
    // PRESTO takes this delay off the epoch of a series that it barycentres.
    if (info.format == Format::presto && info.source.time_frame == TimeFrame::barycentric)
        return 0;
    return info.center_frequency_hz && hz > 0 ? std::optional(dm * delay_s(hz)) : std::nullopt;
}

} // namespace ozma
