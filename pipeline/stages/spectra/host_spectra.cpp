#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/stages/spectra/fftw_power.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ozma {
namespace {

// As add_powers(), for a stored spectrum.
OZMA_VECTORIZED float add_spectrum(std::span<const float> spectrum, const float* __restrict weights,
                                   float* __restrict sums) {
    std::int32_t peak = 0;
    for (std::size_t k = 0; k < spectrum.size(); ++k) {
        sums[k] += spectrum[k];
        peak = std::max(peak, std::bit_cast<std::int32_t>(spectrum[k] * weights[k]));
    }
    return std::bit_cast<float>(peak);
}

class StoredSpectraStage final : public SpectraStage {
public:
    StoredSpectraStage(const SpectraSpec& spec, const SampleBuffer& buffer)
        : bins_(spec.band.bins), spectra_(reinterpret_cast<const float*>(buffer.on_host().data())) {}

    Power power(const PowerRequest& request) override {
        rows_.assign(request.rows() * bins_, 0);
        peaks_.clear();
        for (std::size_t i = 0; i < request.frames.size(); ++i)
            peaks_.push_back(std::max(request.threshold,
                                      add_spectrum({spectra_ + request.frames[i] * bins_, bins_},
                                                   request.weights.data(), &rows_[i / request.row_frames * bins_])));
        return {rows_, peaks_};
    }

private:
    std::size_t bins_;
    const float* spectra_; // [frame][bin]
    std::vector<float> rows_;
    std::vector<float> peaks_;
};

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

float peak_floor(std::size_t bins) {
    return static_cast<float>(std::max(std::log(to_double(bins)) - 2, 0.0));
}

std::uint64_t spectra_stage_bytes(const SpectraSpec& spec, const ExecutionOptions& execution) {
    const std::uint64_t fftw_bytes = spec.transform.size * (execution.verify ? 80 : 24); // buffers and tables
    return fftw_bytes +
           2 * sizeof(float) * (spec.max_rows * spec.row_size() + spec.buffer_frames * (spec.transform.streams + 1));
}

std::unique_ptr<SpectraStage> make_host_spectra(const SpectraSpec& spec, const SampleBuffer& buffer) {
    if (spec.is_stored)
        return std::make_unique<StoredSpectraStage>(spec, buffer);
    return std::make_unique<FftwSpectraStage>(spec, buffer);
}

} // namespace ozma
