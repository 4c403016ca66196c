#include "pipeline/search/survey.hpp"

#include "pipeline/number.hpp"
#include "pipeline/search/overview.hpp"
#include "pipeline/search/peaks/peaks_search.hpp"

#include <fmt/core.h>

#include <bit>
#include <numeric>

namespace ozma {
namespace {

constexpr std::size_t max_rows = 256;

bool is_more_significant(const Candidate& a, const Candidate& b) {
    return std::tie(b.sigma, a.channel, a.time_s, a.bin, a.kind, a.frequency_hz) <
           std::tie(a.sigma, b.channel, b.time_s, b.bin, b.kind, b.frequency_hz);
}

std::vector<std::string> warnings_of(const SearchResult& result, std::size_t max_candidates) {
    const Axes& axes = result.axes;
    std::vector<std::string> warnings;
    if (result.truncated)
        warnings.push_back(fmt::format("there were more than {} candidates, and only the strongest are kept; "
                                       "raise --max-candidates for the rest",
                                       max_candidates));
    std::uint64_t all = 0;
    for (std::size_t subband = 0; subband < axes.subbands(); ++subband)
        all += axes.lane_of(subband).spectra;
    const std::uint64_t valid = std::reduce(result.valid_spectra.begin(), result.valid_spectra.end());
    if (valid == 0)
        warnings.emplace_back("nothing could be searched: the samples are all zero, constant or lost");
    else if (valid < all)
        warnings.push_back(fmt::format("{} of {} spectra lack some samples, or hold a run of zeros, and were left out",
                                       all - valid, all));
    if (axes.mask_is_idle())
        warnings.emplace_back("--mask covers nothing that is searched; check its units");
    if (const double share = axes.share_in_short_runs(); share > 0)
        warnings.push_back(fmt::format("{:.3g}% of the samples are in captures shorter than the FFT, and were "
                                       "left out; a lower --fft-size takes them in",
                                       100 * share));
    return warnings;
}

} // namespace

std::size_t tile_spectra(const Axes& axes, const Tiling& tiling) {
    return tiling.shape().samples / axes.fft_size();
}

EngineSpec survey_spec(const Axes& axes, const Tiling& tiling, Window window) {
    EngineSpec spec{.transform = axes.transform(make_window(window, axes.fft_size())),
                    .band = axes.band(),
                    .buffer_frames = tiling.shape().lanes * tile_spectra(axes, tiling),
                    .job_samples = axes.samples()};
    spec.max_rows =
        std::clamp<std::size_t>(std::bit_floor(spec.fitting_rows()), 1, std::min(max_rows, tile_spectra(axes, tiling)));
    return spec;
}

std::unique_ptr<Survey> make_survey(const Axes& axes, const Tiling& tiling, const SearchSettings& settings,
                                    const std::optional<StoredNoise>& noise) {
    if (settings.has(Search::peaks))
        return std::make_unique<PeaksSearch>(axes, tiling, settings, noise);
    return std::make_unique<Overview>(axes, tiling, settings, noise);
}

MemoryNeeds survey_needs(const Axes& axes, const Tiling& tiling, const SearchSettings& settings) {
    return (settings.has(Search::peaks) ? PeaksSearch::memory_needs : Overview::memory_needs)(axes, tiling, settings);
}

std::vector<LaneScan> scan_tile(Survey& survey, Engine& engine, const Tiling& tiling, const Recording& recording,
                                const Axes& axes, std::uint64_t index) {
    const TileBytes tile = tiling.read(recording, index, engine.samples());
    const std::vector<LoadedLane> lanes = tiling.frames_of(tile, axes);
    engine.load(tile.bytes.size());
    return survey.scan(engine, lanes);
}

void rank_candidates(SearchResult& result, std::size_t most) {
    std::ranges::sort(result.candidates, is_more_significant);
    if (result.candidates.size() > most) {
        result.candidates.resize(most);
        result.truncated = true;
    }
}

void conclude(SearchResult& result, const Circumstances& how, const Observer& observer) {
    rank_candidates(result, how.settings.max_candidates);
    const std::vector<std::string> first = warnings_of(result, how.settings.max_candidates);
    result.warnings.insert(result.warnings.begin(), first.begin(), first.end());
    std::ranges::copy(how.recording.warnings_from_reading(), std::back_inserter(result.warnings));
    result.device = how.backend.name();
    result.verified = how.settings.machine.verify && !how.noise;
    result.noise = how.noise;
    result.elapsed_s = std::chrono::duration<double>(std::chrono::steady_clock::now() - how.start).count();
    std::ranges::for_each(result.warnings, observer.warning);
}

} // namespace ozma
