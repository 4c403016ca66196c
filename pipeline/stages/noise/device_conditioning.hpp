#pragma once

#include "pipeline/compute/buffers.hpp"
#include "pipeline/stages/noise/conditioner.hpp"
#include "pipeline/stages/noise/contrasts.hpp"

namespace ozma {

/// What kernels/stored/stored_value.cl needs.
fft::Definitions stored_value_definitions(const fft::SampleFormat& format);

/// The device's form of fill_blanks() and contrast_moments(), for one queue. Its calls throw cl::Error.
class DeviceConditioning {
public:
    /// What is read back of one lane.
    struct Summary {
        std::vector<std::uint32_t> blanks{};   ///< as fill_blanks() returns them
        std::vector<ClippedMoments> moments{}; ///< of all blocks; empty unless it has contrasts()
    };

    /// Keeps references to the spec and the queue.
    DeviceConditioning(fft::Device& device, const fft::Queue& queue, const ConditionerSpec& spec);

    /// Empty unless the scatter is evened, and the spectra are not narrow.
    [[nodiscard]] const std::optional<ContrastRule>& contrasts() const { return contrasts_; }
    /// As in Block.
    [[nodiscard]] const cl::Buffer& blank_bits() const { return blank_bits_; }

    /// Conditions some frames from `stored` into `floats`, which may be the same buffer, and waits for that. Marks
    /// their blanks as fill_blanks() does.
    Summary run(const cl::Buffer& stored, std::size_t first_byte, const cl::Buffer& floats,
                const std::vector<std::uint32_t>& frames, std::vector<bool>& is_blank);

private:
    void enqueue_blanks(const cl::Buffer& stored, std::size_t first_byte, const cl::Buffer& floats, std::size_t frames);
    void enqueue_contrasts(const cl::Buffer& floats, std::size_t frames, const ContrastRule& rule);
    std::vector<std::uint32_t> read_blanks(std::span<const std::uint32_t> frames, std::vector<bool>& is_blank) const;

    const fft::Queue& queue_;
    const ConditionerSpec& spec_;
    std::size_t words_; // of a frame's blank bits
    float outlier_ratio_;
    std::optional<ContrastRule> contrasts_;
    cl::Program program_;
    cl::Kernel add_offset_{program_, "add_offset"};
    cl::Kernel find_dead_bins_{program_, "find_dead_bins"};
    cl::Kernel find_blanks_{program_, "find_blanks"};
    cl::Kernel interpolate_blanks_{program_, "interpolate_blanks"};
    cl::Kernel learn_pattern_{program_, "learn_pattern"};
    cl::Kernel measure_contrasts_{program_, "measure_contrasts"};
    ListBuffer<std::uint32_t> frames_;
    cl::Buffer scratch_; // the bins' ranges, and then the pattern
    cl::Buffer is_dead_;
    cl::Buffer blank_bits_;
    TwinBuffer<cl_uint> any_blank_;
    cl::Buffer moments_;
};

} // namespace ozma
