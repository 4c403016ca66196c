#include "pipeline/backend/fftw_backend.hpp"

#include "pipeline/backend/fftw_power.hpp"
#include "pipeline/input/page_buffer.hpp"

namespace ozma {
namespace {

class FftwEngine final : public Engine {
public:
    explicit FftwEngine(const EngineSpec& spec)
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
    std::unique_ptr<Engine> make_engine(const EngineSpec& spec) override { return std::make_unique<FftwEngine>(spec); }
};

} // namespace

std::unique_ptr<Backend> make_fftw_backend() {
    return std::make_unique<FftwBackend>();
}

} // namespace ozma
