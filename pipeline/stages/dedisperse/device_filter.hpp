// The coherent filters and their fine trials on an OpenCL device. filters.hpp explains the method.
#pragma once

#include "fft/plan.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/dedisperse/device_arena.hpp"
#include "pipeline/stages/dedisperse/filters.hpp"
#include "pipeline/stages/dedisperse/frame_patches.hpp"
#include "pipeline/stages/dedisperse/staged_list.hpp"

namespace ozma::dispersed {

class DeviceFilter {
public:
    /// Keeps a reference to the plan. It fills the arena's intake. The threads make patches.
    DeviceFilter(fft::Device& device, fft::Queue queue, const DmPlan& plan, const DeviceArena& arena,
                 std::size_t threads);

    /// Dedisperser::take() for voltages.
    FineResult run(const Chunk& chunk);

private:
    // Channels that are filtered together: as many as one buffer holds the spectra of.
    struct Bank {
        IndexRange channels;
        cl::Buffer phases;
    };

    void unpack(const Chunk& chunk, IndexRange streams);
    void patch(const Chunk& chunk, IndexRange streams);
    void bin_powers(const Chunk& chunk, const Bank& bank, IndexRange tasks);
    void filter(const Chunk& chunk, const FineRules& rules, const Bank& bank);
    FineResult filter_and_search(const Chunk& chunk, const FineRules& rules);

    fft::Queue queue_;
    const DmPlan& plan_;
    std::size_t batch_tasks_;
    std::size_t threads_;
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
    std::vector<Bank> banks_;
    cl::Buffer dms_;
    cl::Buffer spectra_;        // [channel of a bank][polarization][frame][bin]
    cl::Buffer filtered_;       // [task of a batch][polarization][sample]
    TwinBuffer<cl_uint> count_; // of the hits
    TwinBuffer<float> probes_;
    ListBuffer<DeviceStream> streams_;
    ListBuffer<float> factors_;
    ListBuffer<RunPatch> patches_;
    ListBuffer<std::uint32_t> starts_; // [coherent DM][channel][subband]
    ListBuffer<float> cells_;
    StagedList<float> weights_;
    StagedList<float> gamma_shapes_;
    StagedList<FineBoxcar> boxcars_;
    ListBuffer<Hit> hits_;
    std::size_t hit_room_ = std::size_t{1} << 18;
};

} // namespace ozma::dispersed
