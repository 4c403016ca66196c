#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/stages/spectra/fftw_power.hpp"
#include "pipeline/stages/spectra/stored_spectra.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ozma {
namespace {

template <typename Real, std::size_t Parts>
OZMA_VECTORIZED void apply_window(std::span<const float> window, Real* __restrict parts) {
    for (std::size_t i = 0; i < window.size(); ++i)
        for (std::size_t part = 0; part < Parts; ++part)
            parts[i * Parts + part] *= window[i];
}

// Adds the bins' powers to `sums` and returns the largest weighted one, if there are weights. Positive floats order as
// their bits do, and unlike a float maximum an integer one is vectorised.
template <typename Real>
OZMA_VECTORIZED float add_powers(std::span<const std::complex<Real>> bins, const float* __restrict weights,
                                 float* __restrict sums) {
    const Real* const parts = reinterpret_cast<const Real*>(bins.data());
    std::int32_t peak = 0;
    for (std::size_t k = 0; k < bins.size(); ++k) {
        const auto power = static_cast<float>(parts[2 * k] * parts[2 * k] + parts[2 * k + 1] * parts[2 * k + 1]);
        sums[k] += power;
        if (weights != nullptr)
            peak = std::max(peak, std::bit_cast<std::int32_t>(power * weights[k]));
    }
    return std::bit_cast<float>(peak);
}

class FftwSpectraStage final : public SpectraStage {
public:
    FftwSpectraStage(const SpectraSpec& spec, const SampleBuffer& buffer)
        : buffer_(buffer), fftw_(spec, effort_for(spec.transform.size, spec.job_samples)) {}

    Power power(const PowerRequest& request) override { return fftw_.power(buffer_.on_host(), request); }

private:
    const SampleBuffer& buffer_;
    FftwPower<float> fftw_;
};

} // namespace

template <typename Real>
FftwPower<Real>::FftwPower(const SpectraSpec& spec, FftwEffort effort)
    : spec_(spec), unpacker_(spec.transform.format), fft_(spec.transform.size, spec.transform.format.complex, effort) {}

template <typename Real>
std::span<const std::complex<Real>> FftwPower<Real>::spectrum(std::span<const std::byte> samples, std::size_t frame,
                                                              std::size_t stream) {
    const fft::Transform& transform = spec_.transform;
    const std::size_t first = frame * transform.size * transform.streams + stream;
    const std::span<Real> input = fft_.input();
    if constexpr (std::is_same_v<Real, float>) {
        unpacker_.unpack(samples, first, transform.streams, input);
    } else {
        unpacked_.resize(input.size());
        unpacker_.unpack(samples, first, transform.streams, unpacked_);
        std::ranges::copy(unpacked_, input.begin());
    }
    (transform.format.complex ? apply_window<Real, 2> : apply_window<Real, 1>)(transform.window, input.data());
    return fft_.run();
}

template <typename Real>
Power FftwPower<Real>::power(std::span<const std::byte> samples, const PowerRequest& request) {
    const auto [first_bin, bins] = spec_.band;
    const std::size_t before_wrap = std::min(bins, spec_.transform.size - first_bin);
    const auto weights_from = [&](std::size_t index) {
        return request.weights.empty() ? nullptr : request.weights.data() + index;
    };
    rows_.assign(request.rows() * spec_.row_size(), 0);
    peaks_.clear();
    for (std::size_t i = 0; i < request.frames.size(); ++i)
        for (std::size_t stream = 0; stream < spec_.transform.streams; ++stream) {
            const auto all = spectrum(samples, request.frames[i], stream);
            float* const sums = &rows_[i / request.row_frames * spec_.row_size() + stream * bins];
            const float peak =
                std::max(add_powers(all.subspan(first_bin, before_wrap), weights_from(stream * bins), sums),
                         add_powers(all.first(bins - before_wrap), weights_from(stream * bins + before_wrap),
                                    sums + before_wrap));
            if (!request.weights.empty())
                peaks_.push_back(std::max(request.threshold, peak));
        }
    return {rows_, peaks_};
}

template class FftwPower<float>;
template class FftwPower<double>;

float peak_floor(std::size_t bins) {
    return static_cast<float>(std::max(std::log(to_double(bins)) - 2, 0.0));
}

std::uint64_t spectra_stage_bytes(const SpectraSpec& spec, const ExecutionOptions& execution) {
    const std::uint64_t fftw_bytes = spec.transform.size * (execution.verify ? 80 : 24); // buffers and tables
    return fftw_bytes +
           2 * sizeof(float) * (spec.max_rows * spec.row_size() + spec.buffer_frames * (spec.transform.streams + 1));
}

std::uint64_t summing_stage_bytes(const SpectraSpec& spec) {
    return sizeof(float) * (spec.max_rows * spec.row_size() + spec.buffer_frames);
}

std::unique_ptr<SpectraStage> make_host_spectra(const SpectraSpec& spec, const SampleBuffer& buffer) {
    if (spec.is_stored)
        return make_host_stored_spectra(spec, buffer);
    return std::make_unique<FftwSpectraStage>(spec, buffer);
}

} // namespace ozma
