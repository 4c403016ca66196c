#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/compare.hpp"
#include "pipeline/stages/condition/spectra_values.hpp"
#include "pipeline/stages/dm_plan/device_power.hpp"
#include "pipeline/stages/spectra/test_input.hpp"

namespace ozma::dispersed {
namespace {

class CheckedValues final : public SpectraValues {
public:
    CheckedValues(SpectraValues& device, const SliceLayout& layout)
        : device_(device), layout_(layout), channels_(layout.places.size()), host_(make_host_values(layout)) {}

    void load(SliceBytes& bytes, std::size_t samples) override {
        samples_ = samples;
        queue_ = bytes.buffer->queue();
        device_.load(bytes, samples);
        fft::sleep_until_done(*queue_); // the host may change the bytes
        host_->load(bytes, samples);
    }

    Summary sum_pieces(IndexRange samples) override {
        return compared(device_.sum_pieces(samples), host_->sum_pieces(samples), channels_, "the channels' sums");
    }

    Summary sum_differences(const Scaling& scaling) override {
        return compared(device_.sum_differences(scaling), host_->sum_differences(scaling), channels_,
                        "the channels' Allan deviations");
    }

    Summary survey(const Scaling& scaling) override {
        return compared(device_.survey(scaling), host_->survey(scaling), samples_, "the sums of strips of the band");
    }

    Summary project(const Scaling& scaling, std::span<const float> signal, float most) override {
        return compared(device_.project(scaling, signal, most), host_->project(scaling, signal, most), channels_,
                        "the channels' amounts of a common signal");
    }

    void subtract(std::span<const float> amounts, std::span<const float> signal) override {
        device_.subtract(amounts, signal);
        host_->subtract(amounts, signal);
    }

    void rescale(std::span<const Patch> patches, const Scaling& scaling, std::span<const float> levels) override {
        device_.rescale(patches, scaling, levels);
        host_->rescale(patches, scaling, levels);
    }

    void write(const Scaling& scaling, std::size_t first, Chunk& chunk) override {
        constexpr std::size_t read_values = std::size_t{1} << 18;
        device_.write(scaling, first, chunk);
        host_->write(scaling, first, chunk);
        const std::size_t pitch = layout_.chunk_samples;
        const std::size_t rows = fft::divide_up(read_values, pitch);
        std::vector<float> power;
        for (std::size_t c = 0; c < channels_; ++c) {
            if (c % rows == 0) {
                power.resize(std::min(rows, channels_ - c) * pitch);
                read_back(*queue_, chunk.device_power->values, c * pitch, std::span(power));
            }
            require_close(std::span(power).subspan(c % rows * pitch, chunk.samples),
                          std::span(chunk.power).subspan(c * pitch, chunk.samples), "conditioned spectra");
        }
    }

private:
    // Rows differ in their units, so each is compared by itself.
    static Summary compared(Summary device, Summary host, std::size_t row, std::string_view what) {
        for (std::size_t first = 0; first < host.size(); first += row)
            require_close(device.subspan(first), host.subspan(first, std::min(row, host.size() - first)), what);
        return device;
    }

    SpectraValues& device_;
    const SliceLayout& layout_;
    std::size_t channels_;
    std::size_t samples_ = 0;
    std::optional<fft::Queue> queue_;
    std::unique_ptr<SpectraValues> host_;
};

// Two lanes that run in opposite directions, with sizes that no work-group divides.
void condition_made_up_spectra(const Backend& backend, const fft::SampleFormat& format) {
    constexpr std::size_t samples = 299;
    constexpr std::size_t own_bins = 75;
    SliceLayout layout{.format = format,
                       .bins = 80,
                       .zero_is_missing = format.bits >= 8,
                       .most_samples = samples,
                       .chunk_samples = 270};
    for (std::size_t i = 0; i < 2 * own_bins; ++i)
        layout.places.push_back({i / own_bins, i < own_bins ? i + 2 : 2 * own_bins - i});
    const std::size_t channels = layout.places.size();
    const std::size_t lane_bytes = format.bytes(samples * layout.bins);
    SampleBuffer buffer(backend, 2 * lane_bytes);
    fill_with_random_samples(format, buffer.to_fill());
    buffer.mark_filled(2 * lane_bytes);
    SliceBytes bytes{.lanes = {buffer.to_fill().first(lane_bytes), buffer.to_fill().last(lane_bytes)},
                     .gaps = {},
                     .format = format,
                     .buffer = &buffer};

    const std::unique_ptr<SpectraValues> on_device = make_device_values(*backend.device, layout, buffer);
    CheckedValues values(*on_device, layout);
    values.load(bytes, samples);
    Scaling scaling(measure_channels(values.sum_pieces({0, samples}), channels), 1);
    scaling.gains[7] = 0;
    values.rescale(std::array{Patch{{3, 40}, {5, 141}, 2}, Patch{{100, 131}, {60, 90}}}, scaling, scaling.means);
    std::vector<float> signal(samples);
    fill_with_random_samples(fft::cf32, std::as_writable_bytes(std::span(signal)));
    values.project(scaling, signal, 1);
    values.subtract(scaling.means, signal);
    values.sum_pieces({20, 150});
    values.sum_differences(scaling);
    values.survey(scaling);
    Chunk chunk{.samples = 261};
    values.write(scaling, 33, chunk);
}

} // namespace

std::unique_ptr<SpectraValues> with_checks(SpectraValues& device, const SliceLayout& layout) {
    return std::make_unique<CheckedValues>(device, layout);
}

void test_conditioning_kernels(const Backend& backend, const fft::SampleFormat& format) {
    as_known_answer_test([&] { with_device_errors([&] { condition_made_up_spectra(backend, format); }); });
}

} // namespace ozma::dispersed
