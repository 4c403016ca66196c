#include "pipeline/search/spectrum_accumulator.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/timings.hpp"

namespace ozma {

void LaneSums::add_rows(const LoadedLane& loaded, const PowerRequest& request, std::span<const float> rows,
                        std::size_t subband_size, const Waterfall& waterfall) {
    sums.resize(rows.size() / request.rows());
    const std::size_t subbands = sums.size() / subband_size;
    for (std::size_t first = 0; first < request.frames.size(); first += request.row_frames) {
        const std::span<const float> row = rows.subspan(first / request.row_frames * sums.size(), sums.size());
        std::ranges::transform(sums, row, sums.begin(), std::plus{});
        for (std::size_t subband = 0; subband < subbands; ++subband)
            strips.push_back({.subband = lane * subbands + subband,
                              .first_spectrum = loaded.spectrum_of(request.frames[first]),
                              .spectra = std::min(request.row_frames, request.frames.size() - first),
                              .columns = waterfall.to_columns(row.subspan(subband * subband_size, subband_size),
                                                              request.merged_bins)});
    }
}

SpectrumTotals no_totals(const StreamPlan& stream) {
    return {.tiles = std::vector<std::uint8_t>(stream.tiling.tiles()),
            .lanes = std::vector<SpectrumTotals::Lane>(stream.axes.lanes().size()),
            .waterfall = {stream.axes, stream.tile_spectra(), stream.spec.max_rows}};
}

static void store(State& state, SpectrumTotals::Lane& lane) {
    state("spectra", lane.spectra)("sums", lane.sums);
}

void store(State& state, SpectrumTotals& totals) {
    const std::pair sizes(totals.tiles.size(), totals.lanes.size());
    state("tiles", totals.tiles)("lanes", totals.lanes)("waterfall", totals.waterfall);
    require_valid(sizes == std::pair(totals.tiles.size(), totals.lanes.size()));
}

void merge_totals(SpectrumTotals& all, const SpectrumTotals& part, const StreamPlan& stream, std::size_t lane_size,
                  const std::function<bool(std::size_t lane)>& is_finished) {
    require_valid(part.tiles.size() == all.tiles.size() && part.lanes.size() == all.lanes.size());
    add_to(all.tiles, part.tiles);
    for (std::size_t index = 0; index < all.lanes.size(); ++index) {
        const SpectrumTotals::Lane& own = part.lanes[index];
        SpectrumTotals::Lane& lane = all.lanes[index];
        require_valid(own.spectra <= stream.axes.lanes()[index].spectra - lane.spectra &&
                      (own.sums.size() == lane_size ||
                       (own.sums.empty() && (own.spectra == 0 || (is_finished && is_finished(index))))) &&
                      std::ranges::all_of(own.sums, [](double sum) { return std::isfinite(sum); }));
        lane.spectra += own.spectra;
        add_to(lane.sums, own.sums);
    }
    all.waterfall.add(part.waterfall);
}

std::uint64_t SpectrumAccumulator::strip_bytes(const StreamPlan& stream) {
    return stream.axes.recording().group_channels *
           Waterfall::tile_bytes(stream.axes, stream.tile_spectra(), stream.spec.max_rows);
}

void SpectrumAccumulator::start(const Allocation& allocation) {
    stages_.emplace(work_.backend, stream_.spec, work_.execution.checks());
    readers_stages_.resize(allocation.readers);
}

std::optional<Segment> SpectrumAccumulator::next_segment() {
    Segment segment;
    for (const std::uint64_t tile : work_.tiles)
        if (work_.findings.spectra.tiles[tile] == 0)
            segment.tiles.push_back(tile);
    tiles_left_ = segment.tiles.size();
    return tiles_left_ == 0 ? std::nullopt : std::optional(std::move(segment));
}

Consumer::Commit SpectrumAccumulator::take_tile(Block& block, std::size_t reader) {
    const Timed timed("spectra");
    std::unique_ptr<SpectraStage>& stage = readers_stages_[reader];
    if (!stage)
        stage = stages_->make(block.buffer);
    return [this, tile = block.index, add_lanes = scan(*stage, block, reader)] {
        add_lanes();
        work_.findings.spectra.tiles[tile] = 1;
        work_.progress(1 - to_double(--tiles_left_) / to_double(work_.tiles.size()));
        work_.offer_checkpoint();
    };
}

std::vector<double>& SpectrumAccumulator::add(const LaneSums& sums) {
    SpectrumTotals& totals = work_.findings.spectra;
    for (const WaterfallStrip& strip : sums.strips)
        totals.waterfall.add(strip);
    totals.lanes[sums.lane].spectra += sums.spectra;
    return totals.lanes[sums.lane].sums;
}

} // namespace ozma
