#include "pipeline/run/search_axes.hpp"

#include "pipeline/search/pulse/pulse_search.hpp"
#include "pipeline/setiathome/multibeam_search.hpp"
#include "pipeline/stages/track_sum/grid.hpp"

#include <fmt/core.h>

namespace ozma {

Axes search_axes(const RecordingInfo& info, const SearchSettings& settings) {
    constexpr std::size_t fewest_stored_bins = 8;
    return with_file_context(info.name, [&] {
        if (settings.has(Search::multibeam))
            multibeam::check_unit(info, settings.selection);
        check_window(info, settings.window);
        if (info.spectra && settings.searches != std::vector{Search::pulse} && info.spectra->bins < fewest_stored_bins)
            throw InputError(
                fmt::format("has {}, and a search for lines or tracks takes {} evenly spaced ones; give --search "
                            "pulse, and --min-period to fold",
                            counted(info.spectra->bins, "channel"), fewest_stored_bins));
        std::size_t size = choose_fft_size(info, settings.selection, settings.fft_size);
        if (settings.has(Search::drift)) {
            const std::size_t fine = drift::fine_axes(info, settings).fft_size();
            size = settings.has(Search::peaks) || settings.fft_size ? size : std::min(size, fine);
        }
        Axes axes(info, size, settings.selection);
        if (settings.has(Search::pulse))
            pulse::check_settings(axes, settings);
        return axes;
    });
}

} // namespace ozma
