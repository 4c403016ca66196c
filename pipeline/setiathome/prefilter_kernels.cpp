#include "pipeline/setiathome/prefilter_kernels.hpp"

#include "kernels/sources.hpp"
#include "pipeline/compute/launch.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/setiathome/prefilter.hpp"

namespace ozma::multibeam {
namespace {

constexpr std::size_t pack_bytes = 4;

// How many halvings the fold kernel does in registers. There are only two choices, since each is compiled separately.
std::size_t depth_of(const Folds& folds) {
    return folds.levels > 4 ? 4 : 3;
}

// The largest power of two up to `most`, or 1.
std::size_t floor_of(std::size_t most) {
    return std::bit_floor(std::max<std::size_t>(most, 1));
}

// The work-group size for a kernel that takes up to `item_bytes` of local memory for each work-item.
std::size_t group_items_of(const fft::Device& device, std::size_t usual = 256, std::size_t item_bytes = 80) {
    const fft::Limits limits = device.reported_limits();
    return floor_of(std::min({usual, limits.group_items, limits.local_bytes / item_bytes}));
}

cl::Program build(fft::Device& device, fft::Definitions define, std::initializer_list<std::string_view> files) {
    define.add("GROUP_ITEMS", group_items_of(device));
    define.add("SLOTS", GpuPrefilter::slots);
    define.add("SLACK", static_cast<float>(slack));
    define.add("AUTOCORR_COLUMN", +Scores::autocorr);
    define.add("GAUSSIAN_COLUMN", +Scores::gaussian);
    define.add("GAUSSIAN_REPORTED_COLUMN", +Scores::gaussian_reported);
    define.add("TRIPLET_REPORTED_COLUMN", +Scores::triplet_reported);
    define.add("PULSE_COLUMN", +Scores::pulse);
    fft::Source source = kernel_program(device, define, files);
    if (device.limits().ptx) // so that the largest work-groups have enough registers
        source.options += " -cl-nv-maxrregcount=128";
    return device.build(source);
}

cl::Program build_scans(fft::Device& device) {
    return build(device, {}, {kernels::scores, kernels::phasor, kernels::autocorrelations, kernels::segments});
}

// One way to lay tiles and folds out in local memory; kernels/multibeam/pulses.cl explains the terms. A team should
// read 32 words at once, one from each memory bank. With short segments, those words are of many bins. Few long
// segments fit, so then the words are several rows of each bin.
struct FoldLayout {
    FoldLayout(const Length& length, std::size_t pack_bins, std::size_t items, std::size_t room_packs, bool local_tile)
        : group_items(items) {
        const std::size_t width = length.segments.width;
        const std::size_t depth = depth_of(length.folds);
        std::size_t roots = 0;
        for (const Family& family : length.folds.families)
            if (length.folds.levels > depth + 1)
                roots = std::max<std::size_t>(roots, (family.ways - 1) * (family.points >> depth));

        const std::size_t tile_packs = local_tile ? room_packs * 70 / 100 : 0;
        packs = floor_of(std::min({fft::crew_items, items, length.bins / pack_bins, tile_packs / width}));
        const std::size_t bank_rows = fft::crew_items / packs;
        const auto pitch = [&](std::size_t size) {
            return packs == 1 || size == 0 ? size : (fft::divide_up(size, bank_rows) | 1) * bank_rows;
        };
        tile_pitch = pitch(width + tile_margin);
        fold_pitch = pitch(roots);

        const auto needed = [&] {
            return packs * ((local_tile ? tile_pitch : 0) + items / (packs * rows) * fold_pitch);
        };
        rows = local_tile ? std::min(bank_rows, items / packs) : items;
        while (needed() > room_packs && rows * packs < items)
            rows *= 2;
        bytes = needed() * pack_bytes;
        fits = needed() <= room_packs;
    }

    std::size_t group_items;
    std::size_t packs = 0;
    std::size_t rows = 0;
    std::size_t tile_pitch = 0;
    std::size_t fold_pitch = 0;
    std::size_t bytes = 0;
    bool fits = false;
};

std::vector<float> scales_of(const Folds& folds, std::size_t levels) {
    std::vector<float> scales(folds.families.size() * levels);
    for (std::size_t family = 0; family < folds.families.size(); ++family)
        for (std::size_t level = 0; level < folds.levels; ++level)
            scales[family * levels + level] = static_cast<float>(1 / (folds.thresholds[family * folds.levels + level] -
                                                                      to_double(folds.families[family].ways << level)));
    return scales;
}

} // namespace

SizedKernel make_autocorrelation_kernel(fft::Device& device) {
    return {{build_scans(device), "score_autocorrelations"}, group_items_of(device)};
}

GaussianKernel::GaussianKernel(fft::Device& device, const Unit& unit) {
    const Beam beam(unit);
    group_items = group_items_of(device, 64, 7 * beam.points);
    fft::Definitions define;
    define.add("FIT_ITEMS", group_items);
    define.add("POINTS", beam.points);
    define.add("HALF_WIDTH", beam.half_width);
    kernel = {build(device, std::move(define), {kernels::scores, kernels::gaussians}), "score_gaussians"};

    const auto single = [](double value) { return static_cast<float>(value); };
    const double log_gammas =
        std::log(std::tgamma(to_double(beam.points - 1) / 2) / std::tgamma(to_double(beam.points - 2) / 2));
    fitting = {0,
               single(beam.sharpness),
               single(unit.gauss_power_thresh),
               single(unit.gauss_peak_power_thresh),
               single(unit.gauss_chi_sq_thresh),
               single(unit.gauss_null_chi_sq_thresh),
               single(beam.score_offset + log_gammas)};
    for (std::size_t center = beam.margin; center + beam.margin < beam.points; ++center)
        fitting.centers |= cl_ulong{1} << center;
}

// With few bins and long segments, more work-items share each bin.
SegmentKernel::SegmentKernel(fft::Device& device, const Unit& unit, const Length& length)
    : SizedKernel{{build_scans(device), "scan_segments"}, group_items_of(device)},
      lanes(as_uint(std::min(
          {length.bins, group_items, std::max<std::size_t>(8, group_items / floor_of(length.segments.width / 32))}))),
      threshold(length.triplets ? static_cast<float>(unit.triplet_thresh) : std::numeric_limits<float>::infinity()) {}

PulseKernel::PulseKernel(fft::Device& device, const Unit& unit, const Length& length) {
    constexpr std::size_t usual_bytes = 49152;
    constexpr std::size_t reserved_bytes = 64; // by some drivers
    const std::size_t pack_bins = device.limits().ptx ? 2 : 1;
    const std::size_t reported_bytes = device.reported_limits().local_bytes;
    const auto arrange = [&](std::size_t items, std::size_t bytes, bool local_tile) {
        return FoldLayout(length, pack_bins, group_items_of(device, items, 1), (bytes - reserved_bytes) / pack_bytes,
                          local_tile);
    };

    // The first choice is small work-groups, several of which share a compute unit. The second is one work-group with
    // all of the unit's local memory. The last keeps the tiles in global memory.
    FoldLayout chosen = arrange(std::clamp<std::size_t>(length.segments.width, fft::crew_items, 256),
                                std::min(usual_bytes, reported_bytes), true);
    if (!chosen.fits)
        chosen = arrange(device.limits().ptx ? 512 : 256, device.limits().local_bytes, true);
    const bool global_tiles = !chosen.fits;
    if (global_tiles)
        chosen = arrange(64, reported_bytes, false);
    if (!chosen.fits)
        throw cl::Error(CL_OUT_OF_RESOURCES, "fitting the folds into local memory");
    const std::size_t frames_per_slice = global_tiles ? 512 : 2048;
    // Only an array that the kernel declares can be larger than the device reports.
    const bool declared = chosen.bytes > reported_bytes - reserved_bytes;

    fft::Definitions define;
    define.add("DEPTH", depth_of(length.folds));
    define.add("PARTS", pulse_parts);
    define.add("GLOBAL_TILES", global_tiles);
    define.add("ROOM_PACKS", declared ? (device.limits().local_bytes - reserved_bytes) / pack_bytes : 0);
    const cl::Program program =
        build(device, std::move(define), {kernels::scores, kernels::packs, kernels::folds, kernels::pulses});
    kernel = {program, "score_pulses"};
    if (global_tiles)
        make_tiles = {program, "make_tiles"};

    group_items = chosen.group_items;
    tile_bins = chosen.packs * pack_bins;
    given_bytes = declared ? pack_bytes : std::max(chosen.bytes, pack_bytes);
    tiling = {as_uint(length.folds.families.size()),
              as_uint(std::max(length.folds.levels, depth_of(length.folds) + 1)),
              as_uint(chosen.packs),
              as_uint(chosen.rows),
              as_uint(fft::divide_up(length.segments.width, frames_per_slice)),
              as_uint(chosen.tile_pitch),
              as_uint(chosen.fold_pitch),
              static_cast<float>(std::min(unit.pulse_display_thresh, 1.0) * (1 - pulse_slack))};
    families = device.make_buffer(length.folds.families, CL_MEM_READ_ONLY);
    scales = device.make_buffer(scales_of(length.folds, tiling.levels), CL_MEM_READ_ONLY);
}

} // namespace ozma::multibeam
