#include "pipeline/search/coverage_warnings.hpp"

#include <fmt/core.h>

#include <numeric>

namespace ozma {
namespace {

std::uint64_t spectra_in(const SurveyPlan& survey, std::span<const std::uint8_t> tiles) {
    std::uint64_t spectra = 0;
    for (std::uint64_t index = 0; index < tiles.size(); ++index)
        if (const Tile tile = survey.tiling.tile_at(index); tiles[index] != 0)
            for (const TilePiece& piece : tile.pieces)
                spectra += piece.samples / survey.axes.fft_size() * tile.lanes.size();
    return spectra * survey.axes.recording().group_channels;
}

} // namespace

std::vector<std::string> coverage_warnings(const SearchResult& result, const SurveyPlan& survey,
                                           std::span<const std::uint8_t> tiles) {
    std::vector<std::string> warnings;
    const std::uint64_t spectra = spectra_in(survey, tiles);
    const std::uint64_t valid = std::reduce(result.valid_spectra.begin(), result.valid_spectra.end());
    if (valid == 0 && spectra > 0)
        warnings.emplace_back("nothing could be searched: the samples are all zero, constant or lost");
    else if (valid < spectra)
        warnings.push_back(fmt::format("{} of {} spectra lack some samples, or hold a run of zeros, and were left out",
                                       spectra - valid, spectra));
    if (result.axes.mask_is_idle())
        warnings.emplace_back("--mask covers nothing that is searched; check its units");
    if (const double share = result.axes.fraction_in_short_runs(); share > 0)
        warnings.push_back(fmt::format("{:.3g}% of the samples are in captures shorter than the FFT, and were "
                                       "left out; a lower --fft-size takes them in",
                                       100 * share));
    return warnings;
}

} // namespace ozma
