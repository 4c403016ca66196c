#include "pipeline/search/stream_plan.hpp"

#include "pipeline/core/timings.hpp"
#include "pipeline/search/module.hpp"
#include "pipeline/stages/noise/stored_noise.hpp"

#include <bit>

namespace ozma {
namespace {

SearchSettings with_shared_false_alarms(SearchSettings settings) {
    const auto sharing = std::ranges::count_if(modules_of(settings), &SearchModule::streams);
    settings.false_alarms /= to_double(std::max<std::ptrdiff_t>(sharing, 1));
    return settings;
}

std::optional<StoredNoise> noise_of(const Recording& recording, const Axes& axes) {
    const std::optional<StoredSpectra>& spectra = recording.info.spectra;
    if (!spectra)
        return std::nullopt;
    const Timed timed("start-up: noise");
    return spectra->noise ? *spectra->noise : estimate_noise(recording, axes);
}

TileShape tile_shape_for(const Axes& axes, const SearchSettings& settings, const std::optional<StoredNoise>& noise) {
    for (const SearchModule* const module : modules_of(settings))
        if (module->tile_shape != nullptr)
            return with_file_context(axes.recording().name, [&] { return module->tile_shape(axes, settings, noise); });
    return search_tile_shape(axes);
}

} // namespace

Axes search_axes(const RecordingInfo& info, const SearchSettings& settings) {
    constexpr std::size_t fewest_stored_bins = 8;
    const std::vector<const SearchModule*> modules = modules_of(settings);
    return with_file_context(info.name, [&] {
        for (const SearchModule* const module : modules)
            if (module->check != nullptr)
                module->check(info, settings);
        check_window(info, settings.window);
        if (info.spectra && info.spectra->bins < fewest_stored_bins &&
            !std::ranges::all_of(modules, &SearchModule::seeks_only_transients))
            throw InputError(
                fmt::format("has {}, and a search for lines or tracks takes {} evenly spaced ones; give --search "
                            "pulse, and --min-period to fold",
                            counted(info.spectra->bins, "channel"), fewest_stored_bins));
        std::size_t size = choose_fft_size(info, settings.selection, settings.fft_size);
        const bool may_shrink = !settings.fft_size && !any_search_has(settings, &SearchModule::makes_mean_spectrum);
        for (const SearchModule* const module : modules)
            if (const std::size_t own = module->fft_size != nullptr ? module->fft_size(info, settings) : size;
                may_shrink)
                size = std::min(size, own);
        return Axes(info, size, settings.selection);
    });
}

StreamPlan::StreamPlan(const Recording& its_recording, SearchSettings its_settings)
    : recording(its_recording), settings(with_shared_false_alarms(std::move(its_settings))),
      axes(search_axes(recording.info, settings)), noise(noise_of(recording, axes)),
      tiling(axes, tile_shape_for(axes, settings, noise)), spec{.transform = axes.transform(
                                                                    make_window(settings.window, axes.fft_size())),
                                                                .band = axes.band(),
                                                                .buffer_frames = tiling.shape().lanes * tile_spectra(),
                                                                .job_samples = axes.samples(),
                                                                .is_stored = noise.has_value()} {
    constexpr std::size_t most_request_rows = 256;
    spec.max_rows =
        std::clamp<std::size_t>(std::bit_floor(spec.fitting_rows()), 1, std::min(most_request_rows, tile_spectra()));
}

void StreamPlan::add_extent(std::uint64_t tile, Extents& extents) const {
    const Tile own = tiling.tile_at(tile);
    for (const TilePiece& piece : own.pieces)
        for (std::size_t lane = own.lanes.first; lane < own.lanes.end; ++lane)
            extents.add(axes.lanes()[lane].channel_group, axes.runs()[piece.run].first_sample + piece.offset,
                        piece.samples);
}

} // namespace ozma
