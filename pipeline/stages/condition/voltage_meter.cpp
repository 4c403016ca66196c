#include "pipeline/stages/condition/voltage_meter.hpp"

#include "fft/twiddles.hpp"
#include "kernels/sources.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/device_traits.hpp"
#include "pipeline/compute/fftw.hpp"
#include "pipeline/compute/sample_buffer.hpp"
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stream/window.hpp"

#include <numeric>

namespace ozma::dispersed {
namespace {

// A factor for each value of a segment.
std::vector<float> segment_window(const Band& band, const MeterShape& shape) {
    const std::size_t values = shape.segment_samples * band.values_per_sample();
    return shape.is_for_noise ? make_window(Window::hann, values) : std::vector<float>(values, 1);
}

OZMA_VECTORIZED void set_powers(const float* __restrict parts, std::span<float> powers) {
    for (std::size_t k = 0; k < powers.size(); ++k)
        powers[k] = parts[2 * k] * parts[2 * k] + parts[2 * k + 1] * parts[2 * k + 1];
}

// The arithmetic of kernels/pulse/meter.cl.
class HostMeter {
public:
    HostMeter(const Band& band, const PackedVoltages& voltages, const MeterShape& shape)
        : voltages_(voltages), shape_(shape), reader_(band),
          fft_(shape.segment_samples * band.values_per_sample(), band.format.complex), powers_(shape.bins) {
        for (const float factor : segment_window(band, shape))
            window_.insert(window_.end(), band.format.parts(), factor);
    }

    // `sums` is [bin][slab] and `totals` is [segment], both of these slabs alone.
    void measure(const MeteredStream& stream, IndexRange slabs, std::span<float> sums, std::span<float> totals) {
        const std::size_t size = window_.size();
        const std::size_t first = slabs.first * shape_.slab_segments;
        reader_.open(voltages_, stream.stream, {0, voltages_.samples});
        std::vector<float> slab_sums(shape_.bins);
        for (std::size_t slab = slabs.first; slab < slabs.end; ++slab) {
            std::ranges::fill(slab_sums, 0.0F);
            const std::size_t end = std::min((slab + 1) * shape_.slab_segments, shape_.segments);
            for (std::size_t segment = slab * shape_.slab_segments; segment < end; ++segment) {
                if (segment == first || (segment + 1 - loaded_) * size > values_.size())
                    load(stream, segment);
                const float* const values = &values_[(segment - loaded_) * size];
                if (shape_.bins == 1) {
                    slab_sums[0] += std::transform_reduce(values, values + size, values, 0.0F);
                    continue;
                }
                std::transform(window_.begin(), window_.end(), values, fft_.input().begin(), std::multiplies{});
                set_powers(reinterpret_cast<const float*>(fft_.run().data()), powers_);
                add_to(slab_sums, powers_);
                if (shape_.is_for_noise)
                    totals[segment - first] = std::reduce(powers_.begin(), powers_.end());
            }
            for (std::size_t k = 0; k < shape_.bins; ++k)
                sums[k * slabs.size() + slab - slabs.first] = slab_sums[k];
        }
    }

private:
    // Unpacks as many segments as stay in the cache.
    void load(const MeteredStream& stream, std::size_t segment) {
        constexpr std::size_t most_samples = 2048;
        const std::size_t first = segment * shape_.segment_samples;
        loaded_ = segment;
        values_.resize(2 * std::min(most_samples, shape_.segments * shape_.segment_samples - first));
        reader_.unpack(first, values_);
        for (std::size_t i = 0; i < values_.size() && !stream.factors.empty(); ++i) {
            const float factor = stream.factors[(2 * first + i) / run_floats];
            values_[i] = factor > 0 ? factor * values_[i] : 0;
        }
    }

    const PackedVoltages& voltages_;
    MeterShape shape_;
    StreamReader reader_;
    Fftw<float> fft_;
    std::vector<float> window_; // for each float of a segment
    std::vector<float> powers_;
    std::vector<float> values_;
    std::size_t loaded_ = 0; // the segment that `values_` starts with
};

// The device's values are `stride` apart for each `count`.
void compare_sums(const float* device, std::span<const float> host, std::size_t count, std::size_t stride) {
    const double mean = std::reduce(host.begin(), host.end(), 0.0) / to_double(host.size());
    for (std::size_t i = 0; i < host.size() && std::isfinite(mean); ++i)
        if (const float own = device[i / count * stride + i % count];
            !(std::abs(own - host[i]) <= 1e-3 * (host[i] + mean) + 1e-30))
            throw_mismatch("a sum of the voltages' powers", own, host[i]);
}

} // namespace

std::vector<MeteredStream> all_streams(const PackedVoltages& voltages) {
    std::vector<MeteredStream> streams;
    for (const VoltageStream& stream : voltages.streams)
        streams.push_back({streams.size(), stream.factors});
    return streams;
}

class VoltageMeter::OnDevice {
public:
    OnDevice(const Band& band, std::shared_ptr<fft::Device> device) : band_(band), device_(std::move(device)) {}

    void measure(const PackedVoltages& voltages, const MeterShape& shape, std::span<const MeteredStream> streams,
                 PowerSums& result) {
        std::vector<DeviceStream> list;
        std::vector<float> factors;
        for (const MeteredStream& own : streams)
            list.push_back(DeviceStream::append(voltages.streams[own.stream].first_value, own.factors, factors));
        const fft::Queue& queue = voltages.buffer->queue();
        Program& program = program_for(shape);
        program.streams.send(queue, std::move(list));
        factors_.send(queue, std::move(factors));
        const std::size_t teams = streams.size() * shape.slabs();
        fft::set_arguments(program.kernel, 0, voltages.buffer->on_device(), as_uint(voltages.value_step),
                           program.streams.on_device(), factors_.on_device(), program.window, program.twiddles,
                           as_uint(shape.segments), as_uint(shape.slab_segments), as_uint(shape.slabs()),
                           as_uint(teams), with_room(queue, sums_, result.sums.size()),
                           with_room(queue, totals_, result.totals.size()));
        fft::Sequence(queue).launch(program.kernel, fft::divide_up(teams, program.pass.group_blocks),
                                    program.pass.group_items());
        const std::span<const float> sums = fetch(queue, sums_, result.sums.size());
        const std::span<const float> totals = fetch(queue, totals_, result.totals.size());
        sleep_until_idle(queue);
        std::ranges::copy(sums, result.sums.begin());
        std::ranges::copy(totals, result.totals.begin());
    }

private:
    using Sums = std::optional<TwinBuffer<float>>;

    const cl::Buffer& with_room(const fft::Queue& queue, Sums& sums, std::size_t count) {
        if (!sums || sums->on_host().size() < count)
            sums.emplace(*device_, queue, count + 1);
        return sums->on_device();
    }

    // Each chunk has a queue of its own.
    static std::span<const float> fetch(const fft::Queue& queue, const Sums& sums, std::size_t count) {
        const std::span<float> values = sums.value().on_host().first(count);
        if (count > 0)
            queue.download(sums.value().on_device(), 0, values.size_bytes(), values.data(), false);
        return values;
    }

    struct Program {
        fft::PassLayout pass;
        cl::Kernel kernel;
        cl::Buffer window;
        cl::Buffer twiddles;
        ListBuffer<DeviceStream> streams{};
    };

    Program& program_for(const MeterShape& shape) {
        const std::tuple key(shape.segment_samples, shape.bins, shape.is_for_noise);
        if (const auto known = programs_.find(key); known != programs_.end())
            return known->second;
        const std::size_t block = shape.segment_samples * band_.values_per_sample();
        fft::PassLayout pass{.line = block, .block = block, .points = std::min(block, fft::crew_items)};
        pass.group_blocks =
            pass.items() == 1 ? plain_group_items(*device_) : fft::divide_up(wave_items(*device_), pass.items());
        const fft::Layout layout{.passes = {pass}, .ptx = device_->limits().ptx};
        fft::Definitions define;
        define.add("BINS", shape.bins);
        define.add("RUN_VALUES", run_samples * band_.values_per_sample());
        define.add("FOR_NOISE", shape.is_for_noise);
        fft::Source source = fft::block_source(layout, device_->has_fma(), band_.format);
        source.text.append(define.text()).append(kernels::samples).append(kernels::voltages).append(kernels::meter);
        return programs_[key] = {pass,
                                 {device_->build(source), "sum_spectra"},
                                 device_->make_buffer(segment_window(band_, shape), CL_MEM_READ_ONLY),
                                 device_->make_buffer(fft::make_twiddles(layout), CL_MEM_READ_ONLY)};
    }

    const Band& band_;
    std::shared_ptr<fft::Device> device_;
    std::map<std::tuple<std::size_t, std::size_t, bool>, Program> programs_;
    ListBuffer<float> factors_;
    Sums sums_;
    Sums totals_;
};

VoltageMeter::VoltageMeter(const Band& band, const Backend& backend, Checks checks, std::size_t threads)
    : band_(band), threads_(threads), checker_(checks),
      device_(backend.device ? std::make_unique<OnDevice>(band, backend.device) : nullptr) {}

VoltageMeter::~VoltageMeter() = default;

PowerSums VoltageMeter::measure(const PackedVoltages& voltages, const MeterShape& shape,
                                std::span<const MeteredStream> streams) {
    const Timed timed("pulse: measuring voltages");
    const std::size_t sums = shape.bins * shape.slabs();
    const std::size_t totals = shape.is_for_noise ? shape.segments : 0;
    PowerSums result{std::vector<float>(streams.size() * sums), std::vector<float>(streams.size() * totals)};
    if (result.sums.empty())
        return result;
    if (device_) {
        with_device_errors([&] { device_->measure(voltages, shape, streams, result); });
        check(voltages, shape, streams, result);
        return result;
    }
    const std::size_t threads = std::min(threads_, streams.size());
    run_all(threads, threads, [&](std::size_t first) {
        HostMeter meter(band_, voltages, shape);
        for (std::size_t i = first; i < streams.size(); i += threads)
            meter.measure(streams[i], {0, shape.slabs()}, std::span(result.sums).subspan(i * sums, sums),
                          std::span(result.totals).subspan(i * totals, totals));
    });
    return result;
}

// Repeats a few slabs of one stream, or everything.
void VoltageMeter::check(const PackedVoltages& voltages, const MeterShape& shape,
                         std::span<const MeteredStream> streams, const PowerSums& result) {
    const Timed timed("checks");
    constexpr std::size_t checked_samples = 8192;
    const std::size_t all = shape.slabs();
    const std::size_t count =
        checker_.checks_all()
            ? all
            : std::min(fft::divide_up(checked_samples, shape.slab_segments * shape.segment_samples), all);
    const std::size_t first = checker_.pick(all - count + 1);
    const std::size_t first_segment = first * shape.slab_segments;
    const std::size_t picked = checker_.pick(streams.size());
    HostMeter meter(band_, voltages, shape);
    std::vector<float> sums(shape.bins * count);
    std::vector<float> totals(shape.is_for_noise ? std::min(count * shape.slab_segments, shape.segments - first_segment)
                                                 : 0);
    for (std::size_t i = 0; i < streams.size(); ++i)
        if (i == picked || checker_.checks_all()) {
            meter.measure(streams[i], {first, first + count}, sums, totals);
            compare_sums(&result.sums[i * shape.bins * all + first], sums, count, all);
            if (shape.is_for_noise)
                compare_sums(&result.totals[i * shape.segments + first_segment], totals, 1, 1);
        }
}

} // namespace ozma::dispersed
