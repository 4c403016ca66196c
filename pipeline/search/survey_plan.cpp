#include "pipeline/search/survey_plan.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/search/overview.hpp"
#include "pipeline/search/peaks/peaks_search.hpp"
#include "pipeline/storage/archive.hpp"

#include <bit>

namespace ozma {
namespace {

constexpr std::size_t most_request_rows = 256;

} // namespace

SurveyPlan::SurveyPlan(const Axes& its_axes, const TileShape& shape, const SearchSettings& its_settings,
                       const std::optional<StoredNoise>& its_noise)
    : axes(its_axes), tiling(axes, shape), settings(its_settings),
      noise(its_noise), spec{.transform = axes.transform(make_window(settings.window, axes.fft_size())),
                             .band = axes.band(),
                             .buffer_frames = shape.lanes * tile_spectra(),
                             .job_samples = axes.samples()} {
    spec.max_rows =
        std::clamp<std::size_t>(std::bit_floor(spec.fitting_rows()), 1, std::min(most_request_rows, tile_spectra()));
}

std::uint64_t SurveyPlan::strip_bytes() const {
    return axes.recording().group_channels * Waterfall::tile_bytes(axes, tile_spectra(), spec.max_rows);
}

MemoryNeeds SurveyPlan::memory_needs() const {
    return (settings.has(Search::peaks) ? PeaksSearch::memory_needs : Overview::memory_needs)(*this);
}

SurveyTotals SurveyPlan::no_totals() const {
    return {
        .tiles = std::vector<std::uint8_t>(tiling.tiles()),
        .lanes = std::vector<SurveyTotals::Lane>(axes.lanes().size()),
        .waterfall = {axes, tile_spectra(), spec.max_rows},
        .spikes = {axes.subbands(), axes.recording().sample_format.complex ? axes.bins() : 0, settings.max_candidates}};
}

std::unique_ptr<Survey> SurveyPlan::make(SurveyTotals& totals, Part part) const {
    if (settings.has(Search::peaks))
        return std::make_unique<PeaksSearch>(*this, totals, part);
    return std::make_unique<Overview>(*this, totals, part);
}

std::vector<LaneScan> SurveyPlan::scan_tile(Survey& survey, SpectraStage& engine, const Recording& recording,
                                            std::uint64_t index) const {
    const TileBytes tile = tiling.read(recording, index, engine.samples());
    const std::vector<LoadedLane> lanes = tiling.frames_of(tile, axes);
    engine.load(tile.bytes.size());
    return survey.scan(engine, lanes);
}

void SurveyPlan::add_extent(std::uint64_t index, Extents& extents) const {
    const Tile tile = tiling.tile_at(index);
    for (const TilePiece& piece : tile.pieces)
        for (std::size_t lane = tile.lanes.first; lane < tile.lanes.end; ++lane)
            extents.add(axes.lanes()[lane].channel_group, axes.runs()[piece.run].first_sample + piece.offset,
                        piece.samples);
}

void SurveyPlan::merge(SurveyTotals& all, const SurveyTotals& part) const {
    const RecordingInfo& info = axes.recording();
    const auto is_empty_or = [](const auto& values, std::size_t size) {
        return values.empty() || values.size() == size;
    };
    require_valid(part.tiles.size() == all.tiles.size() && part.lanes.size() == all.lanes.size());
    add_to(all.tiles, part.tiles);
    const std::size_t sums = settings.has(Search::peaks) ? spec.row_size() : Overview::lane_size(axes);
    for (std::size_t index = 0; index < all.lanes.size(); ++index) {
        const SurveyTotals::Lane& own = part.lanes[index];
        SurveyTotals::Lane& lane = all.lanes[index];
        require_valid(own.spectra <= axes.lanes()[index].spectra - lane.spectra &&
                      (own.spectra == 0 ? is_empty_or(own.sums, sums) : own.sums.size() == sums) &&
                      std::ranges::all_of(own.sums, [](double sum) { return std::isfinite(sum); }) &&
                      is_empty_or(own.blanks, axes.bins()) && is_empty_or(own.excess, info.group_channels));
        for (const Excess& excess : own.excess)
            require_valid(is_empty_or(excess.spectra, axes.bins()) &&
                          excess.power.size() == excess.spectra.size() * info.polarizations);
        lane.spectra += own.spectra;
        add_to(lane.sums, own.sums);
        add_to(lane.blanks, own.blanks);
        add_to(lane.excess, own.excess);
    }
    all.waterfall.add(part.waterfall);
    for (const SpikeCrossing& crossing : part.crossings)
        require_valid(crossing.subband < axes.subbands() && crossing.spectrum >= axes.runs().front().first_spectrum &&
                      crossing.spectrum < axes.end_spectrum() && crossing.first_bin <= crossing.bin &&
                      crossing.bin < crossing.end_bin && crossing.end_bin <= axes.bins());
    all.crossings.insert(all.crossings.end(), part.crossings.begin(), part.crossings.end());
}

} // namespace ozma
