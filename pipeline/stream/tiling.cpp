#include "pipeline/stream/tiling.hpp"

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

} // namespace

Tiling::Tiling(const Axes& axes)
    : spectra_(axes.spectra()), planes_(axes.recording().planes),
      frame_bits_(axes.fft_size() * axes.recording().plane_streams() * axes.recording().sample_format.sample_bits()),
      tile_planes_(axes.recording().planes_share_pages ? planes_ : 1) {
    const auto spectra_in = [&](std::size_t bytes) { return std::bit_floor(8 * bytes / (frame_bits_ * tile_planes_)); };
    const std::size_t fitting = std::clamp(enough_tile_spectra, spectra_in(tile_bytes), spectra_in(max_tile_bytes));
    const std::size_t fewest = frame_bits_ % 8 == 0 ? 1 : 8; // tiles start on a byte
    tile_spectra_ = std::clamp<std::size_t>(std::min(fitting, std::bit_ceil(spectra_)), fewest, max_tile_spectra);
}

std::uint64_t Tiling::tiles() const {
    return fft::divide_up(spectra_, tile_spectra_) * (planes_ / tile_planes_);
}

std::vector<LoadedPlane> Tiling::load(const Recording& recording, std::uint64_t tile, Engine& engine) const {
    const std::size_t groups = planes_ / tile_planes_;
    const std::uint64_t first_spectrum = tile / groups * tile_spectra_;
    const std::size_t spectra = std::min<std::uint64_t>(tile_spectra_, spectra_ - first_spectrum);
    const std::size_t plane_step = tile_spectra_ * frame_bits_ / 8;
    const std::size_t plane_bytes = fft::divide_up(spectra * frame_bits_, 8);

    ReadRequest request{
        .first_plane = tile % groups * tile_planes_, .offset = first_spectrum * frame_bits_ / 8, .planes = {}};
    for (std::size_t i = 0; i < tile_planes_; ++i)
        request.planes.push_back(engine.samples().subspan(i * plane_step, plane_bytes));
    std::vector<bool> incomplete(tile_planes_ * tile_spectra_);
    for (const Gap& gap : recording.read(request))
        for (std::size_t i = gap.begin * 8 / frame_bits_; i < spectra && i * frame_bits_ < gap.end * 8; ++i)
            incomplete[gap.plane * tile_spectra_ + i] = true;
    engine.load((tile_planes_ - 1) * plane_step + plane_bytes);

    std::vector<LoadedPlane> planes;
    for (std::size_t i = 0; i < tile_planes_; ++i) {
        LoadedPlane& plane = planes.emplace_back(
            LoadedPlane{request.first_plane + i, first_spectrum, static_cast<std::uint32_t>(i * tile_spectra_), {}});
        for (std::uint32_t frame = plane.first_frame; frame < plane.first_frame + spectra; ++frame)
            if (!incomplete[frame])
                plane.frames.push_back(frame);
    }
    return planes;
}

} // namespace ozma
