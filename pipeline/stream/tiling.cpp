#include "pipeline/stream/tiling.hpp"

#include "pipeline/stream/dropouts.hpp"

#include <algorithm>
#include <bit>

namespace ozma {
namespace {

// Large enough to hide a launch's and a baseline's cost, small enough for one on each core.
constexpr std::size_t tile_bytes = std::size_t{16} << 20;
// Where frames are large, a tile may grow this far to hold enough spectra to tell spikes from lines.
constexpr std::size_t max_tile_bytes = std::size_t{64} << 20;
constexpr std::size_t enough_tile_spectra = 16;
// Sums of more floats than this would lose precision.
constexpr std::size_t max_tile_spectra = 4096;

std::size_t size_of(IndexRange range) {
    return range.end - range.first;
}

} // namespace

TileShape search_tile_shape(const Axes& axes) {
    const RecordingInfo& info = axes.recording();
    std::size_t lanes = 1;
    std::uint64_t longest = 1;
    for (const Axes::Run& run : axes.runs()) {
        lanes = std::max(lanes, info.planes_share_pages ? size_of(run.lanes) : 1);
        longest = std::max(longest, run.spectra);
    }
    // By all the planes, so that a channel gives the same results whichever others are selected.
    const std::size_t frame_bits = axes.fft_size() * info.step_bits();
    const auto spectra_in = [&](std::size_t bytes) {
        return std::bit_floor(8 * bytes / (frame_bits * (info.planes_share_pages ? info.planes : 1)));
    };
    const std::size_t fitting = std::clamp(enough_tile_spectra, spectra_in(tile_bytes), spectra_in(max_tile_bytes));
    const std::size_t fewest = frame_bits % 8 == 0 ? 1 : 8; // tiles start on a byte
    const std::size_t spectra =
        std::clamp<std::size_t>(std::min(fitting, std::bit_ceil(longest)), fewest, max_tile_spectra);
    return {lanes, spectra * axes.fft_size(), axes.fft_size()};
}

Tiling::Tiling(const Axes& axes, const TileShape& shape)
    : axes_(axes), shape_(shape), passes_(shape.lanes_first ? fft::divide_up(axes.lanes().size(), shape.lanes) : 1) {
    for (std::size_t pass = 0; pass < passes_; ++pass)
        for (const Axes::Run& run : axes.runs())
            first_tiles_.push_back(first_tiles_.back() +
                                   fft::divide_up(run.samples - run.samples % shape.fewest_samples, shape.samples) *
                                       fft::divide_up(size_of(run.lanes), shape.lanes) / passes_);
}

Tile Tiling::tile_at(std::uint64_t index) const {
    const auto part =
        static_cast<std::size_t>(std::ranges::upper_bound(first_tiles_, index) - first_tiles_.begin()) - 1;
    const std::size_t runs = axes_.runs().size();
    const Axes::Run& run = axes_.runs()[part % runs];
    const std::size_t groups = fft::divide_up(size_of(run.lanes), shape_.lanes) / passes_;
    const std::uint64_t within = index - first_tiles_[part];
    const std::uint64_t offset = within / groups * shape_.samples;
    const std::size_t first_lane = run.lanes.first + (part / runs + within % groups) * shape_.lanes;
    return {part % runs,
            offset,
            std::min<std::uint64_t>(shape_.samples, run.samples - run.samples % shape_.fewest_samples - offset),
            {first_lane, std::min(first_lane + shape_.lanes, run.lanes.end)}};
}

TileBytes Tiling::read(const Recording& recording, std::uint64_t index, std::span<std::byte> buffer) const {
    const RecordingInfo& info = recording.info;
    const Tile tile = tile_at(index);
    ReadRequest request{info.plane_bytes(axes_.runs()[tile.run].first_sample + tile.offset), {}, {}};
    for (std::size_t i = 0; i < size_of(tile.lanes); ++i) {
        request.planes.push_back(axes_.lanes()[tile.lanes.first + i].plane);
        request.buffers.push_back(buffer.subspan(i * info.plane_bytes(shape_.samples), info.plane_bytes(tile.samples)));
    }
    return {tile, {buffer.begin(), request.buffers.back().end()}, recording.read(request)};
}

std::vector<LoadedLane> Tiling::frames_of(const TileBytes& loaded, const Axes& axes) const {
    const RecordingInfo& info = axes.recording();
    const Tile& tile = loaded.tile;
    const std::size_t frame_bits = axes.fft_size() * info.step_bits();
    const std::size_t spectra = tile.samples / axes.fft_size();

    std::vector<std::vector<bool>> lost(size_of(tile.lanes), std::vector<bool>(spectra));
    for (const Gap& gap : loaded.gaps)
        mark_frames(lost[gap.buffer], frame_bits, gap.begin, gap.end);

    std::vector<LoadedLane> lanes;
    for (std::size_t i = 0; i < lost.size(); ++i) {
        mark_dropouts(lost[i], frame_bits,
                      loaded.bytes.subspan(i * info.plane_bytes(shape_.samples), info.plane_bytes(tile.samples)), info);
        LoadedLane& lane =
            lanes.emplace_back(LoadedLane{tile.lanes.first + i,
                                          axes.runs()[tile.run].first_spectrum + tile.offset / axes.fft_size(),
                                          static_cast<std::uint32_t>(i * shape_.samples / axes.fft_size()),
                                          {}});
        for (std::uint32_t frame = 0; frame < spectra; ++frame)
            if (!lost[i][frame])
                lane.frames.push_back(lane.first_frame + frame);
    }
    return lanes;
}

} // namespace ozma
