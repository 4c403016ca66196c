#include "pipeline/stages/noise/device_conditioning.hpp"

#include "kernels/sources.hpp"
#include "pipeline/stages/noise/blanks.hpp"

#include <bit>

namespace ozma {
namespace {

constexpr std::size_t slab_frames = 64;

cl::Program conditioning_program(fft::Device& device, const fft::SampleFormat& format) {
    fft::Definitions define = stored_value_definitions(format);
    define.add("SLAB_FRAMES", slab_frames);
    define.add("SHORTEST_RUN", shortest_blank_run);
    define.add("SIDE_VALUES", blank_side_values);
    define.add("FRAMES_TO_SHOW_CHANGE", spectra_to_show_change);
    define.add("PAIR_DISTANCE", ContrastRule::pair_distance);
    return device.build(kernel_program(device, define, {kernels::stored_value, kernels::blanks, kernels::contrasts}));
}

} // namespace

fft::Definitions stored_value_definitions(const fft::SampleFormat& format) {
    fft::Definitions define;
    define.add("BITS", format.bits);
    define.add("IS_SIGNED", format.is_signed);
    define.add("HIGH_BITS_FIRST", format.high_bits_first);
    return define;
}

DeviceConditioning::DeviceConditioning(fft::Device& device, const fft::Queue& queue, const ConditionerSpec& spec)
    : queue_(queue), spec_(spec), words_(fft::divide_up(spec.bins(), 32)), outlier_ratio_(outlier_ratio(spec.noise)),
      program_(conditioning_program(device, spec.format)), any_blank_(device, queue, 1) {
    const TileShape& tile = spec.tiling.shape();
    scratch_ = device.make_buffer(fft::divide_up(tile.samples, slab_frames) * spec.bins() * sizeof(cl_float2));
    is_dead_ = device.make_buffer(spec.bins());
    blank_bits_ = device.make_buffer(tile.lanes * tile.samples * words_ * sizeof(cl_uint));
    if (spec.evens_scatter && !ContrastRule(spec.bins(), spec.noise).is_narrow())
        moments_ = device.make_buffer(tile.samples * contrasts_.emplace(spec.bins(), spec.noise).count() *
                                      sizeof(ClippedMoments));
}

void DeviceConditioning::enqueue_blanks(const cl::Buffer& stored, std::size_t first_byte, const cl::Buffer& floats,
                                        std::size_t frames) {
    const StoredNoise& noise = spec_.noise;
    const cl_uint bins = as_uint(spec_.bins());
    const auto least_steady_signal = static_cast<float>(noise.least_steady_signal);
    fft::set_arguments(add_offset_, 0, stored, as_uint(first_byte), frames_.on_device(), as_uint(frames), bins,
                       static_cast<float>(noise.offset), as_uint(noise.zero_is_missing), floats, scratch_,
                       any_blank_.on_device());
    launch_along(queue_, add_offset_, fft::divide_up(frames, slab_frames) * bins);
    fft::set_arguments(find_dead_bins_, 0, scratch_, as_uint(frames), bins, least_steady_signal,
                       static_cast<float>(noise.faintest_level), is_dead_);
    launch_along(queue_, find_dead_bins_, bins);
    fft::set_arguments(find_blanks_, 0, floats, frames_.on_device(), as_uint(frames), bins, is_dead_,
                       least_steady_signal, blank_bits_, any_blank_.on_device());
    launch_along(queue_, find_blanks_, frames * words_);

    // In a long run of blanks, the work-item of each span seeks both its ends. So spans must be few.
    constexpr std::size_t most_spans = 1024;
    const std::size_t span_bins = 32 * fft::divide_up(words_, most_spans);
    const std::size_t spans = fft::divide_up(bins, span_bins);
    fft::set_arguments(interpolate_blanks_, 0, floats, frames_.on_device(), as_uint(frames), bins, blank_bits_,
                       as_uint(spans), as_uint(span_bins), outlier_ratio_);
    launch_along(queue_, interpolate_blanks_, frames * spans);
}

void DeviceConditioning::enqueue_contrasts(const cl::Buffer& floats, std::size_t frames, const ContrastRule& rule) {
    for (cl::Kernel* const kernel : {&learn_pattern_, &measure_contrasts_})
        fft::set_arguments(*kernel, 0, floats, frames_.on_device(), as_uint(frames), as_uint(rule.bins), blank_bits_,
                           any_blank_.on_device(), as_uint(rule.pairs));
    fft::set_arguments(learn_pattern_, 7, as_uint(ContrastRule::stride(frames)), scratch_);
    launch_along(queue_, learn_pattern_, rule.pairs);
    fft::set_arguments(measure_contrasts_, 7, as_uint(rule.count()), scratch_, moments_);
    launch_along(queue_, measure_contrasts_, frames * rule.count());
}

std::vector<std::uint32_t> DeviceConditioning::read_blanks(std::span<const std::uint32_t> frames,
                                                           std::vector<bool>& is_blank) const {
    const std::size_t bins = spec_.bins();
    std::vector<std::uint32_t> bits((frames.back() + 1 - frames.front()) * words_);
    read_back(queue_, blank_bits_, frames.front() * words_, std::span(bits));
    std::vector<std::uint32_t> blanks(bins);
    is_blank.resize(spec_.tiling.buffer_bytes() / sizeof(float));
    for (const std::uint32_t frame : frames)
        for (std::size_t word = 0; word < words_; ++word)
            for (std::uint32_t left = bits[(frame - frames.front()) * words_ + word]; left != 0; left &= left - 1)
                if (const std::size_t bin = 32 * word + as_uint(std::countr_zero(left)); bin < bins) {
                    is_blank[frame * bins + bin] = true;
                    ++blanks[bin];
                }
    return blanks;
}

DeviceConditioning::Summary DeviceConditioning::run(const cl::Buffer& stored, std::size_t first_byte,
                                                    const cl::Buffer& floats, const std::vector<std::uint32_t>& frames,
                                                    std::vector<bool>& is_blank) {
    frames_.send(queue_, frames);
    enqueue_blanks(stored, first_byte, floats, frames.size());
    if (contrasts_)
        enqueue_contrasts(floats, frames.size(), *contrasts_);
    const std::span<const cl_uint> any_blank = any_blank_.download(1);
    fft::sleep_until_done(queue_);

    Summary summary;
    if (any_blank.front() != 0)
        summary.blanks = read_blanks(frames, is_blank);
    if (contrasts_) {
        summary.moments.resize(frames.size() * contrasts_->count());
        read_back(queue_, moments_, 0, std::span(summary.moments));
    }
    return summary;
}

} // namespace ozma
