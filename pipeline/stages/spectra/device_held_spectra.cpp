#include "kernels/sources.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/stages/spectra/held_spectra.hpp"

#include <numeric>
#include <utility>

namespace ozma {
namespace {

cl::Program held_program(fft::Device& device, std::size_t group_items) {
    fft::Definitions define;
    define.add("GROUP_ITEMS", group_items);
    return device.build(kernel_program(device, define, {kernels::held_spectra}));
}

class DeviceHeldSpectra final : public HeldSpectra {
public:
    DeviceHeldSpectra(fft::Device& device, const SpectraSpec& spec, const HeldShape& shape, SpectraStage& stage,
                      SampleBuffer& buffer)
        : device_(device), spec_(spec), shape_(shape), stage_(stage), buffer_(buffer), queue_(buffer.queue()),
          group_items_(device.group_items(64)), program_(held_program(device, group_items_)) {}

    std::size_t hold(std::span<const std::uint32_t> frames) override {
        return with_device_errors([&] {
            if (spec_.is_stored) {
                rows_ = buffer_.on_device();
                list_.assign(frames.begin(), frames.end());
            } else {
                const std::size_t most = std::max<std::size_t>(held_floats / shape_.row_size(), 1);
                list_.resize(std::min(frames.size(), most));
                std::iota(list_.begin(), list_.end(), 0);
                // On clean data, a few are all that is ever asked for.
                const std::size_t room = list_.size() <= most / 16 ? most / 16 : std::min(most, spec_.buffer_frames);
                rows_ = made_.with_room(queue_, room * shape_.row_size());
                stage_.power({.frames = frames.first(list_.size()), .weights = {}, .into = &rows_});
            }
            listed_.with_room(queue_, spec_.buffer_frames);
            send(listed_, std::span<const std::uint32_t>(list_));
            return list_.size();
        });
    }

    std::span<const float> amplitudes() override {
        amplitudes_.resize(list_.size() * shape_.streams * shape_.parts);
        return results_of(std::span(amplitudes_), [&](const cl::Buffer& results) {
            set_arguments(part_amplitudes_, results);
            queue_.launch(part_amplitudes_, amplitudes_.size() * group_items_, group_items_);
        });
    }

    void add_up(Factors factors, std::span<float> sums) override { add_sums(sum_scaled_, factors, sums); }

    void add_contrasts(Factors factors, float most, std::span<float> sums) override {
        add_sums(sum_contrasts_, factors, sums, most);
    }

    void set_limits(std::span<const float> weights, std::span<const float> limits) override {
        with_device_errors([&] {
            send(weights_, weights);
            send(limits_, limits);
        });
    }

    std::span<const HighestBin> highest_bins() override {
        highest_.resize(list_.size() * shape_.streams);
        return results_of(std::span(highest_), [&](const cl::Buffer& results) {
            set_arguments(find_highest_bins_, weights_.on_device(), limits_.on_device(), as_uint(shape_.polarizations),
                          results);
            queue_.launch(find_highest_bins_, highest_.size() * group_items_, group_items_);
        });
    }

    std::span<const std::uint32_t> crossed_chunks(Factors factors, float margin) override {
        crossed_.assign(list_.size() * shape_.subbands() * shape_.chunk_words(), 0);
        return results_of(std::span(crossed_), [&](const cl::Buffer& results) {
            send(results_, std::as_bytes(std::span(crossed_)));
            set_arguments(mark_crossed_chunks_, weights_.on_device(), limits_.on_device(),
                          as_uint(shape_.polarizations), margin, sent(factors), as_uint(shape_.chunk_bins()),
                          as_uint(shape_.chunk_words()), results);
            launch_along(queue_, mark_crossed_chunks_, shape_.subbands() * shape_.bins, list_.size());
        });
    }

    void fetch(std::span<const Excerpt> excerpts, const TakeExcerpt& take) override {
        std::vector<Chunk> chunks;
        for (const Excerpt& excerpt : excerpts)
            for_each_chunk(excerpt, [&](const Chunk& chunk) { chunks.push_back(chunk); });
        std::span<const Chunk> unfetched = chunks;
        std::span<const float> values;
        const std::size_t size = shape_.polarizations * shape_.bins;
        for (const Excerpt& excerpt : excerpts) {
            for_each_chunk(excerpt, [&](const Chunk& chunk) {
                if (values.empty())
                    values = gather(unfetched);
                std::ranges::copy(values.first(std::min(shape_.chunk_bins(), shape_.bins - chunk.first_bin)),
                                  &row()[chunk.stream * shape_.bins + chunk.first_bin]);
                values = values.subspan(shape_.chunk_bins());
            });
            take(excerpt, row().subspan(excerpt.subband * size, size));
        }
    }

    std::span<const float> spectrum(std::size_t index) override {
        with_device_errors([&] { read_back(queue_, rows_, list_[index] * shape_.row_size(), row()); });
        return row();
    }

private:
    struct Chunk {
        cl_uint spectrum;
        cl_uint stream;
        cl_uint first_bin;
    };

    template <typename... Arguments>
    void set_arguments(cl::Kernel& kernel, const Arguments&... arguments) {
        fft::set_arguments(kernel, 0, rows_, listed_.on_device(), as_uint(shape_.streams), as_uint(shape_.bins),
                           as_uint(shape_.parts), arguments...);
    }

    // A copy that blocks holds up all threads' queues, so whatever fits goes through pinned memory. That is free again
    // after each wait. Empty if it has no room.
    std::span<std::byte> pinned(std::size_t bytes) {
        if (!pinned_)
            unused_ = pinned_.emplace(device_, queue_, pinned_floats * sizeof(float)).on_host();
        return bytes > unused_.size() ? std::span<std::byte>()
                                      : std::exchange(unused_, unused_.subspan(bytes)).first(bytes);
    }

    template <typename T>
    const cl::Buffer& send(ListBuffer<T>& list, std::span<const T> values) {
        const std::span<std::byte> copy = pinned(values.size_bytes());
        std::ranges::copy(std::as_bytes(values).first(copy.size()), copy.begin());
        queue_.upload(list.with_room(queue_, values.size()), 0, values.size_bytes(),
                      copy.empty() ? std::as_bytes(values).data() : copy.data(), copy.empty());
        return list.on_device();
    }

    cl::Buffer sent(Factors factors) { return factors.empty() ? cl::Buffer() : send(factors_, factors); }

    std::span<float> row() {
        row_.resize(shape_.row_size());
        return row_;
    }

    // Waits for a kernel's results. `enqueue` gets the buffer that it is to fill. Empty if they do not fit in the
    // pinned memory, and else valid until that is used again.
    template <typename Enqueue>
    std::span<const std::byte> run(std::size_t bytes, Enqueue enqueue) {
        return with_device_errors([&] {
            enqueue(results_.with_room(queue_, std::max(bytes, pinned_floats * sizeof(float))));
            const std::span<std::byte> copy = pinned(bytes);
            if (!copy.empty())
                queue_.download(results_.on_device(), 0, bytes, copy.data(), false);
            fft::sleep_until_done(queue_);
            unused_ = pinned_->on_host();
            return copy;
        });
    }

    template <typename T, typename Enqueue>
    std::span<const T> results_of(std::span<T> values, Enqueue enqueue) {
        if (const std::span<const std::byte> copy = run(values.size_bytes(), enqueue); !copy.empty())
            std::ranges::copy(copy, std::as_writable_bytes(values).begin());
        else
            with_device_errors([&] { read_back(queue_, results_.on_device(), 0, values); });
        return values;
    }

    template <typename... More>
    void add_sums(cl::Kernel& kernel, Factors factors, std::span<float> sums, More... more) {
        const std::span<const float> own = results_of(row(), [&](const cl::Buffer& results) {
            set_arguments(kernel, as_uint(list_.size()), sent(factors), results, more...);
            launch_along(queue_, kernel, sums.size());
        });
        std::ranges::transform(sums, own, sums.begin(), std::plus{});
    }

    template <typename Visit>
    void for_each_chunk(const Excerpt& excerpt, Visit visit) const {
        for (std::size_t p = 0; p < shape_.polarizations; ++p)
            for (const IndexRange bins : excerpt.bins)
                for (std::size_t bin = bins.first; bin < bins.end; bin += shape_.chunk_bins())
                    visit(
                        {as_uint(excerpt.spectrum), as_uint(excerpt.subband * shape_.polarizations + p), as_uint(bin)});
    }

    // Takes as many chunks off the front of the list as fit in the pinned memory beside their entries, and fetches
    // them.
    std::span<const float> gather(std::span<const Chunk>& chunks) {
        const std::size_t most = unused_.size() / (shape_.chunk_bins() * sizeof(float) + sizeof(Chunk));
        const std::span<const Chunk> some = chunks.first(std::min(chunks.size(), most));
        chunks = chunks.subspan(some.size());
        const std::size_t size = some.size() * shape_.chunk_bins();
        const std::span<const std::byte> values = run(size * sizeof(float), [&](const cl::Buffer& results) {
            chunks_.with_room(queue_, most);
            set_arguments(gather_chunks_, send(chunks_, some), as_uint(shape_.chunk_bins()), as_uint(size), results);
            launch_along(queue_, gather_chunks_, size);
        });
        return {reinterpret_cast<const float*>(values.data()), size};
    }

    fft::Device& device_;
    const SpectraSpec& spec_;
    HeldShape shape_;
    SpectraStage& stage_;
    SampleBuffer& buffer_;
    const fft::Queue& queue_;
    std::size_t group_items_;
    cl::Program program_;
    cl::Kernel part_amplitudes_{program_, "part_amplitudes"};
    cl::Kernel sum_scaled_{program_, "sum_scaled"};
    cl::Kernel sum_contrasts_{program_, "sum_contrasts"};
    cl::Kernel find_highest_bins_{program_, "find_highest_bins"};
    cl::Kernel mark_crossed_chunks_{program_, "mark_crossed_chunks"};
    cl::Kernel gather_chunks_{program_, "gather_chunks"};

    cl::Buffer rows_;                 // the sample buffer's stored spectra, or else `made_`
    std::vector<std::uint32_t> list_; // which of those rows are held
    ListBuffer<float> made_;
    ListBuffer<std::uint32_t> listed_;
    ListBuffer<float> factors_;
    ListBuffer<float> weights_;
    ListBuffer<float> limits_;
    ListBuffer<Chunk> chunks_;
    ListBuffer<std::byte> results_;
    std::optional<TwinBuffer<std::byte>> pinned_;
    std::span<std::byte> unused_; // of that

    std::vector<float> amplitudes_;
    std::vector<HighestBin> highest_;
    std::vector<std::uint32_t> crossed_;
    std::vector<float> row_;
};

} // namespace

std::unique_ptr<HeldSpectra> make_device_held_spectra(fft::Device& device, const SpectraSpec& spec,
                                                      const HeldShape& shape, SpectraStage& stage,
                                                      SampleBuffer& buffer) {
    return with_device_errors([&] { return std::make_unique<DeviceHeldSpectra>(device, spec, shape, stage, buffer); });
}

} // namespace ozma
