// The kernels of kernels/multibeam/, and their arguments for one FFT length on one device.
#pragma once

#include "fft/device.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/setiathome/table.hpp"

namespace ozma::multibeam {

/// Batch, Fitting and FoldTiling mirror structs in the kernels, which explain their fields.
struct Batch {
    cl_uint first_slot;
    cl_uint frames;
    cl_uint bins;
    cl_uint width;
    cl_uint advance;
    cl_uint segments;
};

struct Fitting {
    cl_ulong centers;
    cl_float sharpness;
    cl_float power_thresh;
    cl_float peak_thresh;
    cl_float chi_thresh;
    cl_float null_thresh;
    cl_float score_offset;
};

struct FoldTiling {
    cl_uint families;
    cl_uint levels;
    cl_uint packs;
    cl_uint rows;
    cl_uint slices;
    cl_uint tile_pitch;
    cl_uint fold_pitch;
    cl_float least_score;
};

/// How far beyond a segment its folds read.
inline constexpr std::size_t tile_margin = 4;

struct SizedKernel {
    cl::Kernel kernel;
    std::size_t group_items = 1;
};

SizedKernel make_autocorrelation_kernel(fft::Device& device);

struct GaussianKernel : SizedKernel {
    GaussianKernel(fft::Device& device, const Unit& unit);

    Fitting fitting{};
};

struct SegmentKernel : SizedKernel {
    SegmentKernel(fft::Device& device, const Unit& unit, const Length& length);

    cl_uint lanes;
    cl_float threshold;
};

struct PulseKernel : SizedKernel {
    PulseKernel(fft::Device& device, const Unit& unit, const Length& length);

    FoldTiling tiling{};
    std::size_t tile_bins = 0;
    std::size_t given_bytes = 0; ///< local memory that the launch passes to the kernel
    cl::Kernel make_tiles;       ///< null unless the tiles are in global memory
    cl::Buffer families;
    cl::Buffer scales;
};

} // namespace ozma::multibeam
