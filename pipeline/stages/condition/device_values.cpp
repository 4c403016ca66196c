#include "kernels/sources.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/stages/condition/spectra_values.hpp"
#include "pipeline/stages/condition/spectrogram.hpp"
#include "pipeline/stages/dm_plan/device_power.hpp"
#include "pipeline/stages/noise/device_conditioning.hpp"

namespace ozma::dispersed {
namespace {

constexpr std::size_t allan_segments = 2 * fewest_allan_pairs;
constexpr std::size_t max_allan_scales = 10; // for 65535 spectra

// kernels/pulse/condition.cl has the same layout.
struct DevicePatch {
    cl_uint first_sample;
    cl_uint end_sample;
    cl_uint first_channel;
    cl_uint end_channel;
    float factor;
};

cl::Program build_conditioning(fft::Device& device, const fft::SampleFormat& format) {
    static_assert(max_strips % max_loudness_parts == 0 && allan_block == 4);
    fft::Definitions define = stored_value_definitions(format);
    define.add("GROUP", plain_group_items(device));
    define.add("PARTS", max_loudness_parts);
    define.add("STRIPS", max_strips);
    define.add("LOUDNESS_BLOCK", loudness_block);
    define.add("ALLAN_CLIP", allan_clip);
    define.add("ALLAN_SEGMENTS", allan_segments);
    define.add("ALLAN_SCALES", max_allan_scales);
    return device.build(kernel_program(device, define, {kernels::stored_value, kernels::condition}));
}

std::size_t survey_size(std::size_t samples) {
    return max_strips * samples + 3 * max_loudness_parts * (samples / loudness_block);
}

// Every call but load() sleeps until the device is done, so the pinned arrays are free for the next.
class DeviceValues final : public SpectraValues {
public:
    DeviceValues(fft::Device& device, const SliceLayout& layout, fft::Queue queue)
        : device_(device), layout_(layout), channels_(layout.places.size()), queue_(std::move(queue)),
          program_(build_conditioning(device, layout.format)), unpack_values_(program_, "unpack_values"),
          sum_pieces_(program_, "sum_pieces"), sum_differences_(program_, "sum_differences"),
          survey_(program_, "survey"), project_(program_, "project"), subtract_(program_, "subtract"),
          rescale_(program_, "rescale"), write_power_(program_, "write_power"),
          values_(device.make_buffer(layout.most_samples * channels_ * sizeof(float))),
          given_(device, queue_, 3 * channels_ + layout.most_samples),
          summary_(
              device, queue_,
              std::max(survey_size(layout.most_samples), pieces_in(layout.most_samples) * piece_rows * channels_)) {}

    void load(SliceBytes& bytes, std::size_t samples) override {
        samples_ = samples;
        std::vector<cl_uint> places;
        const std::byte* const start = bytes.lanes.front().data();
        for (const SliceLayout::Place& place : layout_.places)
            places.push_back(
                as_uint(static_cast<std::size_t>(bytes.lanes[place.lane].data() - start) * 8 / layout_.format.bits +
                        place.bin));
        const cl::Buffer& on_device = places_.send(queue_, std::move(places));
        set(unpack_values_, bytes.buffer->on_device(), on_device, as_uint(layout_.bins),
            as_uint(layout_.zero_is_missing));
        launch_along(queue_, unpack_values_, channels_, blocks());
    }

    Summary sum_pieces(IndexRange samples) override {
        const std::size_t pieces = pieces_in(samples.size());
        fft::set_arguments(sum_pieces_, 0, values_, as_uint(channels_), as_uint(samples.size()), as_uint(samples.first),
                           as_uint(pieces), summary_.on_device());
        launch_along(queue_, sum_pieces_, channels_, pieces);
        return summary(pieces * piece_rows * channels_);
    }

    Summary sum_differences(const Scaling& scaling) override {
        const std::size_t scales = allan_scales(samples_);
        if (scales == 0)
            return {};
        set(sum_differences_, give({scaling.means, scaling.gains}), as_uint(scales), summary_.on_device());
        launch_along(queue_, sum_differences_, channels_ * allan_segments);
        return summary(scales * channels_);
    }

    Summary survey(const Scaling& scaling) override {
        set(survey_, give({scaling.means, scaling.gains}), summary_.on_device());
        launch_groups(queue_, survey_, blocks() * max_loudness_parts);
        return summary(survey_size(samples_));
    }

    Summary project(const Scaling& scaling, std::span<const float> signal, float most) override {
        set(project_, give({scaling.means, scaling.gains, signal}), most, summary_.on_device());
        launch_along(queue_, project_, channels_);
        return summary(2 * channels_);
    }

    void subtract(std::span<const float> amounts, std::span<const float> signal) override {
        set(subtract_, give({amounts, signal}));
        launch_along(queue_, subtract_, channels_, blocks());
        fft::sleep_until_done(queue_);
    }

    void rescale(std::span<const Patch> patches, const Scaling& scaling, std::span<const float> levels) override {
        std::vector<DevicePatch> pieces; // short enough for one work-group each
        for (const Patch& patch : patches)
            for (std::size_t first = patch.samples.first; first < patch.samples.end; first += loudness_block)
                pieces.push_back({as_uint(first), as_uint(std::min(first + loudness_block, patch.samples.end)),
                                  as_uint(patch.channels.first), as_uint(patch.channels.end), patch.factor});
        if (pieces.empty())
            return;
        const cl::Buffer& on_device = patches_.send(queue_, pieces);
        set(rescale_, give({scaling.means, scaling.gains, levels}), on_device);
        launch_groups(queue_, rescale_, pieces.size());
        fft::sleep_until_done(queue_);
    }

    void write(const Scaling& scaling, std::size_t first, Chunk& chunk) override {
        constexpr std::size_t tile = 32;
        chunk.power = std::vector<float>(); // which a check may have left
        if (const std::size_t bytes = channels_ * layout_.chunk_samples * sizeof(float);
            !chunk.device_power || chunk.device_power->values.getInfo<CL_MEM_SIZE>() != bytes)
            chunk.device_power = std::make_shared<DevicePower>(DevicePower{device_.make_buffer(bytes)});
        if (const std::optional<cl::Event>& taken = chunk.device_power->taken)
            fft::sleep_until(*taken);
        set(write_power_, give({scaling.means, scaling.gains}), as_uint(first), as_uint(chunk.samples),
            chunk.device_power->values, as_uint(layout_.chunk_samples));
        launch_groups(queue_, write_power_, fft::divide_up(channels_, tile) * fft::divide_up(chunk.samples, tile));
        fft::sleep_until_done(queue_);
    }

private:
    [[nodiscard]] std::size_t blocks() const { return fft::divide_up(samples_, loudness_block); }

    // Every kernel's arguments start alike.
    template <typename... Arguments>
    void set(cl::Kernel& kernel, const Arguments&... arguments) {
        fft::set_arguments(kernel, 0, values_, as_uint(channels_), as_uint(samples_), arguments...);
    }

    // Uploads the lists, end to end.
    const cl::Buffer& give(std::initializer_list<std::span<const float>> lists) {
        std::size_t count = 0;
        bool is_there = true; // as the last survey's scaling is for write()
        for (const std::span<const float> list : lists) {
            is_there = is_there && count + list.size() <= given_count_ &&
                       std::ranges::equal(list, given_.on_host().subspan(count, list.size()));
            std::ranges::copy(list, given_.on_host().subspan(count).begin());
            count += list.size();
        }
        if (!is_there)
            given_.upload(given_count_ = count);
        return given_.on_device();
    }

    Summary summary(std::size_t count) {
        const Summary values = summary_.download(count);
        fft::sleep_until_done(queue_);
        return values;
    }

    fft::Device& device_;
    const SliceLayout& layout_;
    std::size_t channels_;
    std::size_t samples_ = 0;
    fft::Queue queue_;
    cl::Program program_;
    cl::Kernel unpack_values_;
    cl::Kernel sum_pieces_;
    cl::Kernel sum_differences_;
    cl::Kernel survey_;
    cl::Kernel project_;
    cl::Kernel subtract_;
    cl::Kernel rescale_;
    cl::Kernel write_power_;
    cl::Buffer values_; // [sample][channel]
    TwinBuffer<float> given_;
    std::size_t given_count_ = 0;
    TwinBuffer<float> summary_;
    ListBuffer<cl_uint> places_;
    ListBuffer<DevicePatch> patches_;
};

} // namespace

std::unique_ptr<SpectraValues> make_device_values(fft::Device& device, const SliceLayout& layout,
                                                  const SampleBuffer& buffer) {
    return std::make_unique<DeviceValues>(device, layout, buffer.queue());
}

} // namespace ozma::dispersed
