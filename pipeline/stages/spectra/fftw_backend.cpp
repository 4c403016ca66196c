#include "pipeline/stages/spectra/fftw_backend.hpp"

#include "pipeline/input/page_buffer.hpp"
#include "pipeline/stages/spectra/fftw_power.hpp"

namespace ozma {
namespace {

class FftwEngine final : public SpectraStage {
public:
    explicit FftwEngine(const SpectraSpec& spec)
        : samples_(spec.transform.input_bytes(spec.buffer_frames)),
          fftw_(spec, effort_for(spec.transform.size, spec.job_samples)) {}

    std::span<std::byte> samples() override { return samples_.bytes(); }
    void load(std::size_t /*bytes*/) override {}
    Power power(const PowerRequest& request) override { return fftw_.power(samples(), request); }

private:
    PageBuffer samples_;
    FftwPower<float> fftw_;
};

class FftwBackend final : public Backend {
public:
    [[nodiscard]] std::string name() const override { return "FFTW"; }
    std::unique_ptr<SpectraStage> make_engine(const SpectraSpec& spec) override {
        return std::make_unique<FftwEngine>(spec);
    }
};

} // namespace

std::unique_ptr<Backend> make_fftw_backend() {
    return std::make_unique<FftwBackend>();
}

} // namespace ozma
