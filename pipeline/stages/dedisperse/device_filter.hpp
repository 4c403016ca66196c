// The coherent filters and their fine trials on an OpenCL device. filters.hpp explains the method.
#pragma once

#include "fft/plan.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/dedisperse/filters.hpp"

namespace ozma::dispersed {

class DeviceFilter {
public:
    /// Keeps references to the device and the plan.
    DeviceFilter(fft::Device& device, fft::Queue queue, const DmPlan& plan);

    /// Dedisperser::take() for voltages.
    FineResult run(const Chunk& chunk, const cl::Buffer& intake);

private:
    void transform(const Chunk& chunk);
    void filter(const Chunk& chunk, const FineRules& rules, const cl::Buffer& intake);

    fft::Device& device_;
    fft::Queue queue_;
    const DmPlan& plan_;
    std::size_t batch_tasks_;
    std::array<std::optional<fft::Plan>, 2> forward_; // for floats and for packed samples; made when first needed
    fft::Plan inverse_;
    cl::Program program_;
    cl::Kernel apply_filter_;
    cl::Kernel bin_powers_;
    cl::Kernel search_fine_trials_;
    cl::Buffer twiddles_;
    cl::Buffer fine_filters_;
    cl::Buffer phases_;
    cl::Buffer dms_;
    cl::Buffer spectra_;  // [channel][polarization][frame][bin]
    cl::Buffer filtered_; // [task of a batch][polarization][sample]
    cl::Buffer count_;
    ListBuffer<std::byte> samples_;
    ListBuffer<std::byte> fresh_spectra_;
    ListBuffer<float> weights_;
    ListBuffer<float> gamma_shapes_;
    ListBuffer<FineBoxcar> boxcars_;
    ListBuffer<float> probes_;
    ListBuffer<Hit> hits_;
    std::size_t hit_room_ = std::size_t{1} << 18;
};

} // namespace ozma::dispersed
