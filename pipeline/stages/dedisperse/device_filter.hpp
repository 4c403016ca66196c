// The coherent filters and their fine trials on an OpenCL device. filters.hpp explains the method.
#pragma once

#include "fft/plan.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/dedisperse/filters.hpp"
#include "pipeline/stages/dedisperse/frame_patches.hpp"

namespace ozma::dispersed {

class DeviceFilter {
public:
    /// Keeps a reference to the plan.
    DeviceFilter(fft::Device& device, fft::Queue queue, const DmPlan& plan);

    /// Dedisperser::take() for voltages.
    FineResult run(const Chunk& chunk, const cl::Buffer& intake);

private:
    void unpack(const Chunk& chunk);
    void bin_powers(const Chunk& chunk, IndexRange tasks, const cl::Buffer& intake);
    void filter(const Chunk& chunk, const FineRules& rules, const cl::Buffer& intake);

    fft::Queue queue_;
    const DmPlan& plan_;
    std::size_t batch_tasks_;
    FramePatcher patcher_;
    fft::Plan forward_;
    fft::Plan inverse_;
    cl::Program program_;
    cl::Kernel unpack_frames_;
    cl::Kernel patch_frames_;
    cl::Kernel apply_filter_;
    cl::Kernel bin_powers_;
    cl::Kernel cell_powers_;
    cl::Kernel add_subbands_;
    cl::Kernel search_fine_trials_;
    cl::Buffer twiddles_;
    cl::Buffer fine_filters_;
    cl::Buffer phases_;
    cl::Buffer dms_;
    cl::Buffer spectra_;  // [channel][polarization][frame][bin]
    cl::Buffer filtered_; // [task of a batch][polarization][sample]
    cl::Buffer count_;
    ListBuffer<std::uint64_t> first_values_;
    ListBuffer<RunPatch> patches_;
    ListBuffer<std::uint32_t> starts_; // [coherent DM][channel][subband]
    ListBuffer<float> cells_;
    ListBuffer<float> weights_;
    ListBuffer<float> gamma_shapes_;
    ListBuffer<FineBoxcar> boxcars_;
    ListBuffer<float> probes_;
    ListBuffer<Hit> hits_;
    std::size_t hit_room_ = std::size_t{1} << 18;
};

} // namespace ozma::dispersed
