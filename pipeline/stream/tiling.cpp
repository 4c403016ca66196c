#include "pipeline/stream/tiling.hpp"

#include "fft/transform.hpp"
#include "pipeline/stream/dropouts.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace ozma {
namespace {

// Large enough to hide a launch's and a baseline's cost, small enough for one on each core.
constexpr std::size_t tile_bytes = std::size_t{16} << 20;
// Where frames are large, a tile may grow this far to hold enough spectra to tell spikes from lines.
constexpr std::size_t max_tile_bytes = std::size_t{64} << 20;
constexpr std::size_t enough_tile_spectra = 16;

} // namespace

TileShape search_tile_shape(const Axes& axes) {
    const RecordingInfo& info = axes.recording();
    std::size_t lanes = 1;
    std::uint64_t longest = 1;
    for (const Axes::Run& run : axes.runs()) {
        lanes = std::max(lanes, info.groups_share_pages ? run.lanes.size() : 1);
    }
    for (const Axes::Lane& lane : axes.lanes())
        longest = std::max(longest, lane.spectra);
    // By all the channel groups, so that a channel gives the same results whichever others are selected.
    const std::size_t frame_bits = axes.fft_size() * info.step_bits();
    const auto spectra_in = [&](std::size_t bytes) {
        return std::bit_floor(8 * bytes / (frame_bits * (info.groups_share_pages ? info.channel_groups : 1)));
    };
    const std::size_t fitting = std::clamp(enough_tile_spectra, spectra_in(tile_bytes), spectra_in(max_tile_bytes));
    const std::size_t fewest = frame_bits % 8 == 0 ? 1 : 8; // tiles start on a byte
    const std::size_t spectra =
        std::clamp<std::size_t>(std::min(fitting, std::bit_ceil(longest)), fewest, max_row_frames);
    return {lanes, spectra * axes.fft_size(), axes.fft_size(), false, true};
}

// A burst that fills a short capture would look steady in a tile of its own, so such captures share one.
Tiling::Tiling(const Axes& axes, const TileShape& shape)
    : axes_(axes), shape_(shape), passes_(shape.lanes_first ? fft::divide_up(axes.lanes().size(), shape.lanes) : 1) {
    struct Open {
        std::size_t group;
        std::uint64_t samples;
    };
    std::map<double, Open> open; // by tuning
    for (std::size_t run = 0; run < axes.runs().size(); ++run) {
        const std::uint64_t samples = usable_samples(run);
        if (samples == 0)
            continue;
        Open& last = open.try_emplace(axes.runs()[run].retune_hz, Open{0, shape.samples}).first->second;
        if (!shape.joins_runs || last.samples + samples > shape.samples) {
            last = {groups_.size(), 0};
            groups_.emplace_back();
        }
        groups_[last.group].push_back(run);
        last.samples += samples;
    }
    for (std::size_t pass = 0; pass < passes_; ++pass)
        for (const std::vector<std::size_t>& group : groups_)
            first_tiles_.push_back(first_tiles_.back() + fft::divide_up(usable_samples(group.front()), shape.samples) *
                                                             tiles_across(group.front()));
}

std::uint64_t Tiling::usable_samples(std::size_t run) const {
    return axes_.runs()[run].samples / shape_.fewest_samples * shape_.fewest_samples;
}

std::size_t Tiling::tiles_across(std::size_t run) const {
    return fft::divide_up(axes_.runs()[run].lanes.size(), shape_.lanes) / passes_;
}

Tile Tiling::tile_at(std::uint64_t index) const {
    const auto part =
        static_cast<std::size_t>(std::ranges::upper_bound(first_tiles_, index) - first_tiles_.begin()) - 1;
    const std::vector<std::size_t>& runs = groups_[part % groups_.size()];
    const IndexRange lanes = axes_.runs()[runs.front()].lanes;
    const std::uint64_t within = index - first_tiles_[part];
    const std::uint64_t offset = within / tiles_across(runs.front()) * shape_.samples;
    const std::size_t first_lane =
        lanes.first + (part / groups_.size() + within % tiles_across(runs.front())) * shape_.lanes;
    Tile tile{{}, {first_lane, std::min(first_lane + shape_.lanes, lanes.end)}};
    for (const std::size_t run : runs)
        tile.pieces.push_back({run, offset, std::min<std::uint64_t>(shape_.samples, usable_samples(run) - offset)});
    return tile;
}

TileBytes Tiling::read(const ReadSamples& read_samples, std::uint64_t index, std::span<std::byte> buffer,
                       const RecordingInfo* packed) const {
    const RecordingInfo& info = packed != nullptr ? *packed : axes_.recording();
    TileBytes loaded{tile_at(index), {}, {}, &info};
    std::size_t filled = 0; // in each lane's part
    for (const TilePiece& piece : loaded.tile.pieces) {
        ReadRequest request{info.group_bytes(axes_.runs()[piece.run].first_sample + piece.offset), {}, {}};
        for (std::size_t i = 0; i < loaded.tile.lanes.size(); ++i) {
            request.channel_groups.push_back(axes_.lanes()[loaded.tile.lanes.first + i].channel_group);
            request.buffers.push_back(
                buffer.subspan(i * info.group_bytes(shape_.samples) + filled, info.group_bytes(piece.samples)));
        }
        for (const Gap& gap : read_samples(request))
            loaded.gaps.push_back({gap.buffer, filled + gap.begin, filled + gap.end});
        filled += info.group_bytes(piece.samples);
        loaded.bytes = {buffer.begin(), request.buffers.back().end()};
    }
    return loaded;
}

std::vector<LoadedLane> Tiling::frames_of(const TileBytes& loaded, const Axes& axes) const {
    const RecordingInfo& info = *loaded.info;
    const Tile& tile = loaded.tile;
    const std::size_t frame_bits = axes.fft_size() * info.step_bits();
    std::vector<LoadedLane::PieceStart> starts;
    std::uint32_t spectra = 0;
    for (const TilePiece& piece : tile.pieces) {
        starts.push_back({spectra, axes.runs()[piece.run].first_spectrum + piece.offset / axes.fft_size()});
        spectra += static_cast<std::uint32_t>(piece.samples / axes.fft_size());
    }
    std::vector<std::vector<bool>> lost(tile.lanes.size(), std::vector<bool>(spectra));
    for (const Gap& gap : loaded.gaps)
        mark_frames(lost[gap.buffer], frame_bits, gap.begin, gap.end);

    std::vector<LoadedLane> lanes;
    for (std::size_t i = 0; i < lost.size(); ++i) {
        mark_dropouts(
            lost[i], frame_bits,
            loaded.bytes.subspan(i * info.group_bytes(shape_.samples), info.group_bytes(spectra * axes.fft_size())),
            info);
        LoadedLane& lane = lanes.emplace_back(LoadedLane{tile.lanes.first + i, starts, {}});
        const auto first_frame = static_cast<std::uint32_t>(i * shape_.samples / axes.fft_size());
        for (LoadedLane::PieceStart& start : lane.starts)
            start.frame += first_frame;
        lane.frames.resize(spectra);
        std::size_t sound = 0;
        for (std::uint32_t frame = 0; frame < spectra; ++frame) {
            lane.frames[sound] = first_frame + frame;
            sound += lost[i][frame] ? 0U : 1U;
        }
        lane.frames.resize(sound);
    }
    return lanes;
}

} // namespace ozma
