#include "pipeline/stages/spectra/stored_backend.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/input/page_buffer.hpp"

#include <algorithm>
#include <bit>

namespace ozma {
namespace {

// Adds a spectrum to `sums` and returns its largest weighted power, which is found as in fftw_power.cpp.
OZMA_VECTORIZED float add_spectrum(std::span<const float> spectrum, const float* __restrict weights,
                                   float* __restrict sums) {
    std::int32_t peak = 0;
    for (std::size_t k = 0; k < spectrum.size(); ++k) {
        sums[k] += spectrum[k];
        peak = std::max(peak, std::bit_cast<std::int32_t>(spectrum[k] * weights[k]));
    }
    return std::bit_cast<float>(peak);
}

class StoredEngine final : public SpectraStage {
public:
    explicit StoredEngine(const SpectraSpec& spec)
        : bins_(spec.band.bins), spectra_(spec.buffer_frames * bins_ * sizeof(float)) {}

    std::span<std::byte> samples() override { return spectra_.bytes(); }

    void load(std::size_t /*bytes*/) override {}

    Power power(const PowerRequest& request) override {
        rows_.assign(request.rows() * bins_, 0);
        peaks_.clear();
        for (std::size_t i = 0; i < request.frames.size(); ++i)
            peaks_.push_back(
                std::max(request.threshold, add_spectrum(spectrum(request.frames[i]), request.weights.data(),
                                                         &rows_[i / request.row_frames * bins_])));
        return {rows_, peaks_};
    }

private:
    std::span<float> spectrum(std::size_t frame) { return spectra_.floats().subspan(frame * bins_, bins_); }

    std::size_t bins_;
    PageBuffer spectra_;
    std::vector<float> rows_;
    std::vector<float> peaks_;
};

class StoredBackend final : public Backend {
public:
    [[nodiscard]] std::string name() const override { return "the CPU"; }
    std::unique_ptr<SpectraStage> make_engine(const SpectraSpec& spec) override {
        return std::make_unique<StoredEngine>(spec);
    }
};

} // namespace

std::unique_ptr<Backend> make_stored_backend() {
    return std::make_unique<StoredBackend>();
}

} // namespace ozma
