#include "pipeline/stages/fold/series_whitener.hpp"

#include "fft/plan.hpp"
#include "kernels/sources.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/device_traits.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/pool.hpp"

#include <bit>
#include <map>

namespace ozma::dispersed {
namespace {

using Bins = std::span<std::complex<float>>;

// The host is done with a shorter series in a millisecond or two, and needs no kernels compiled.
constexpr std::size_t least_device_samples = std::size_t{1} << 19;
constexpr std::size_t most_streams = 15;

std::size_t stream_length(std::size_t samples) {
    return std::bit_floor(samples) / 8;
}

std::size_t parts_bytes(std::size_t samples) {
    return (samples / 2 + most_streams) * sizeof(cl_float2);
}

// Each has the series, the streams' bins and the FFT's scratch. Together they keep to an eighth of the device.
std::size_t whitening_workspaces(const Backend& backend, std::size_t samples) {
    const fft::Device* const device = backend.device.get();
    if (device == nullptr || samples < least_device_samples || stream_length(samples) > fft::max_size ||
        parts_bytes(samples) > device->max_buffer_bytes())
        return 0;
    return std::min<std::uint64_t>(device->memory_bytes() / 8 / (3 * parts_bytes(samples)),
                                   device->has_own_memory() && !device->is_guest() ? 4 : 1);
}

cl::Program build_whitening_kernels(fft::Device& device) {
    fft::Definitions define;
    define.add("GROUP", plain_group_items(device));
    define.add("SAMPLED", NoiseWindows::sampled);
    define.add("LINE_RATIO", static_cast<float>(NoiseWindows::line_ratio));
    define.add("KEPT_MEAN", static_cast<float>(NoiseWindows::kept_mean));
    return device.build(kernel_program(device, define, {kernels::phasor, kernels::whitening}));
}

struct DeviceRamp {
    cl_uint first;
    cl_uint end;
    cl_float gain;
    cl_float slope;
};

void compare_bins(std::string_view what, Bins found, Bins expected) {
    constexpr double bound = 1e-5;
    double error = 0;
    double all = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) {
        error += std::norm(std::complex<double>(found[i] - expected[i]));
        all += std::norm(std::complex<double>(expected[i]));
    }
    if (!(error <= bound * bound * all))
        throw MismatchError(
            fmt::format("{} differs from the host's by {:.2g} of its size", what, std::sqrt(error / all)));
}

// Rounding may decide whether a power or two count as lines.
void compare_levels(const NoiseWindows& windows, std::span<const float> found, std::span<const float> expected) {
    for (std::size_t i = 0; i < expected.size(); ++i)
        if (const double tolerance = 1e-3 + 2 * NoiseWindows::line_ratio / to_double(windows.all[i].size());
            !(std::abs(found[i] - expected[i]) <= tolerance * expected[i] + 1e-30))
            throw_mismatch("the level of a series' noise", found[i], expected[i]);
}

} // namespace

// A queue, with the kernels and buffers for one series.
class SeriesWhitener::Workspace {
public:
    Workspace(fft::Device& device, std::size_t most_samples)
        : device_(device), queue_(device.make_queue()), program_(build_whitening_kernels(device)),
          bins_(device, queue_, most_samples / 2), parts_(device.make_buffer(parts_bytes(most_samples))),
          levels_(device, queue_, NoiseWindows(most_samples / 2).all.size()) {}

    // `values` are the samples, in pairs. A check takes each step from the device's last one.
    NoiseSpectrum whiten(Bins values, bool is_checked) {
        const Bins bins = values.first(values.size() - 1);
        const Bins found = bins_.on_host().first(bins.size());
        const NoiseWindows windows(bins.size());
        transform(bins);
        const std::span<const float> levels = measure(windows, is_checked ? bins.size() : 0);
        if (is_checked) {
            const Timed timed("checks");
            transform_in_place(values);
            compare_bins("a series' transform", found, bins);
            std::ranges::copy(found, bins.begin());
            compare_levels(windows, levels, windows.levels_of(bins));
        }
        NoiseSpectrum noise(windows, levels);
        const std::vector<GainRamp> ramps = noise.ramps(bins.size());
        apply(ramps);
        if (is_checked) {
            apply_ramps(ramps, bins);
            compare_bins("a whitened series", found, bins);
        }
        std::ranges::copy(found, bins.begin());
        return noise;
    }

private:
    void transform(Bins pairs) {
        const std::size_t samples = 2 * pairs.size();
        const std::size_t length = stream_length(samples);
        const fft::Transform streams{.size = length, .format = fft::rf32, .streams = samples / length};
        fft::Plan& plan = plans_.try_emplace(samples, device_, streams, fft::Planning{1}).first->second;
        plan.enqueue(queue_, {{bins_.upload(pairs)()}, {parts_()}, 1});
        fft::set_arguments(join_, 0, parts_, as_uint(streams.streams), as_uint(length), ~cl_ulong{0} / samples,
                           static_cast<float>(1 / std::sqrt(to_double(samples))), bins_.on_device());
        launch_along(queue_, join_, pairs.size());
    }

    // It also fetches the first `bins`.
    std::span<const float> measure(const NoiseWindows& windows, std::size_t bins) {
        std::vector<cl_uint2> ends;
        for (const IndexRange& window : windows.all)
            ends.push_back({{as_uint(window.first), as_uint(window.end)}});
        fft::set_arguments(measure_, 0, bins_.on_device(), windows_.send(queue_, std::move(ends)), levels_.on_device());
        launch_groups(queue_, measure_, windows.all.size());
        if (bins > 0)
            bins_.download(bins);
        const std::span<const float> levels = levels_.download(windows.all.size());
        sleep_until_idle(queue_);
        return levels;
    }

    void apply(std::span<const GainRamp> ramps) {
        std::vector<DeviceRamp> list;
        for (const GainRamp& ramp : ramps)
            list.push_back({as_uint(ramp.bins.first), as_uint(ramp.bins.end), static_cast<float>(ramp.gain),
                            static_cast<float>(ramp.slope)});
        fft::set_arguments(apply_, 0, ramps_.send(queue_, std::move(list)), bins_.on_device());
        launch_groups(queue_, apply_, ramps.size());
        bins_.download(ramps.back().bins.end);
        sleep_until_idle(queue_);
    }

    fft::Device& device_;
    fft::Queue queue_;
    cl::Program program_;
    cl::Kernel join_{program_, "join_streams"};
    cl::Kernel measure_{program_, "measure_windows"};
    cl::Kernel apply_{program_, "apply_ramps"};
    std::map<std::size_t, fft::Plan> plans_; // by the number of samples
    TwinBuffer<std::complex<float>> bins_;   // or the samples
    cl::Buffer parts_;                       // [stream][bin]
    TwinBuffer<float> levels_;               // [window]
    ListBuffer<cl_uint2> windows_;
    ListBuffer<DeviceRamp> ramps_;
};

struct SeriesWhitener::OnDevice {
    OnDevice(const Backend& backend, Checks checks, std::size_t most_samples)
        : device(backend.device), checker(checks),
          workspaces(whitening_workspaces(backend, most_samples), "whitening: waiting for the device",
                     [this, most_samples] { return std::make_unique<Workspace>(*device, most_samples); }) {}

    std::shared_ptr<fft::Device> device;
    Checker checker;
    Checker::Calls calls{0};
    Pool<Workspace> workspaces;
};

SeriesWhitener::SeriesWhitener(const Backend& backend, Checks checks, std::size_t most_samples) {
    if (whitening_workspaces(backend, most_samples) > 0)
        on_device_ = std::make_shared<OnDevice>(backend, checks, most_samples);
}

std::uint64_t SeriesWhitener::host_bytes(const Backend& backend, std::size_t most_samples) {
    const std::size_t count = whitening_workspaces(backend, most_samples);
    return count * parts_bytes(most_samples) * (count > 0 && backend.device->has_own_memory() ? 1 : 4);
}

WhitenedSeries SeriesWhitener::whitened(PaddedSeries series) const {
    constexpr std::uint64_t check_interval = 256;
    NoiseSpectrum noise;
    if (!on_device_ || series.samples() < least_device_samples) {
        SeriesTransform transform(std::move(series));
        noise = transform.noise();
        transform.whiten(noise);
        return {std::move(transform), noise};
    }
    SeriesTransform transform(std::move(series), [&](Bins values) {
        const bool is_checked = on_device_->checker.is_due_at_random(on_device_->calls, check_interval);
        with_device_errors([&] {
            on_device_->workspaces.lend([&](Workspace& workspace) {
                const Timed timed("whitening: on the device");
                noise = workspace.whiten(values, is_checked || on_device_->checker.checks_all());
            });
        });
    });
    return {std::move(transform), noise};
}

} // namespace ozma::dispersed
