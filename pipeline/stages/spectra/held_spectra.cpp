#include "pipeline/stages/spectra/held_spectra.hpp"

#include "fft/device.hpp"
#include "pipeline/stages/spectra/host_arithmetic.hpp"
#include "pipeline/stream/part.hpp"

#include <bit>

namespace ozma {
namespace {

class HostHeldSpectra final : public HostArithmetic {
public:
    HostHeldSpectra(const SpectraSpec& spec, const HeldShape& shape, SpectraStage& stage, const SampleBuffer& buffer)
        : HostArithmetic(shape), spec_(spec), stage_(stage), buffer_(buffer) {}

    std::size_t hold(std::span<const std::uint32_t> frames) override {
        constexpr std::size_t cached_floats = std::size_t{1} << 17;
        if (spec_.is_stored) {
            frames_.assign(frames.begin(), frames.end());
            rows_ = {reinterpret_cast<const float*>(buffer_.on_host().data()), spec_.buffer_frames * shape_.bins};
            return count_ = frames.size();
        }
        count_ = std::min(frames.size(), std::clamp<std::size_t>(cached_floats / shape_.row_size(), 1, spec_.max_rows));
        rows_ = stage_.power({frames.first(count_), 1, {}}).rows;
        return count_;
    }

    std::span<const float> spectrum(std::size_t index) override {
        return rows_.subspan((spec_.is_stored ? frames_[index] : index) * shape_.row_size(), shape_.row_size());
    }

private:
    const SpectraSpec& spec_;
    SpectraStage& stage_;
    const SampleBuffer& buffer_;
    std::vector<std::uint32_t> frames_;
    std::span<const float> rows_;
};

} // namespace

std::uint64_t HeldSpectraMaker::memory_bytes() const {
    if (!backend_.device)
        return 0;
    const std::size_t row = shape_.row_size();
    const std::size_t on_device =
        (spec_.is_stored ? 0 : std::max(held_floats, row)) + row + std::max(pinned_floats, row);
    return sizeof(float) * (row + pinned_floats + (backend_.device->has_own_memory() ? 0 : on_device));
}

std::unique_ptr<HeldSpectra> HeldSpectraMaker::make(SpectraStage& stage, SampleBuffer& buffer) {
    if (!backend_.device)
        return std::make_unique<HostHeldSpectra>(spec_, shape_, stage, buffer);
    return with_checks(make_device_held_spectra(*backend_.device, spec_, shape_, stage, buffer));
}

std::vector<Excerpt> excerpts_around(const HeldShape& shape, std::span<const std::uint32_t> crossed,
                                     std::size_t reach) {
    const std::size_t chunks = shape.chunks();
    const std::size_t size = shape.chunk_bins();
    // The last chunk may be too short to count.
    const std::size_t beside = std::min(fft::divide_up(reach, size) + (shape.bins % size == 0 ? 0 : 1), chunks);
    std::vector<Excerpt> excerpts;
    for (std::size_t index = 0; index * shape.chunk_words() < crossed.size(); ++index) {
        std::vector<IndexRange> bins;
        for (std::size_t word = 0; word < shape.chunk_words(); ++word)
            for (std::uint32_t left = crossed[index * shape.chunk_words() + word]; left != 0; left &= left - 1)
                for (std::size_t step = 0; step <= 2 * beside; ++step) {
                    const std::size_t chunk =
                        (32 * word + static_cast<std::size_t>(std::countr_zero(left)) + chunks - beside + step) %
                        chunks;
                    bins.push_back({chunk * size, std::min((chunk + 1) * size, shape.bins)});
                }
        if (!bins.empty())
            excerpts.push_back({index / shape.subbands(), index % shape.subbands(), joined(std::move(bins))});
    }
    return excerpts;
}

} // namespace ozma
