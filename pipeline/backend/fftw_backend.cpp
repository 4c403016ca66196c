#include "pipeline/backend/fftw_backend.hpp"

#include "pipeline/backend/fftw_power.hpp"

namespace ozma {
namespace {

class FftwEngine final : public Engine {
public:
    explicit FftwEngine(const EngineSpec& spec)
        : samples_(spec.transform.input_bytes(spec.buffer_frames)), fftw_(spec) {}

    std::span<std::byte> samples() override { return samples_; }
    void load(std::size_t /*bytes*/) override {}
    Power power(const PowerRequest& request) override { return fftw_.power(samples_, request); }

private:
    std::vector<std::byte> samples_;
    FftwPower<float> fftw_;
};

class FftwBackend final : public Backend {
public:
    [[nodiscard]] std::string name() const override { return "FFTW"; }
    [[nodiscard]] bool is_opencl() const override { return false; }
    std::unique_ptr<Engine> make_engine(const EngineSpec& spec) override { return std::make_unique<FftwEngine>(spec); }
};

} // namespace

std::unique_ptr<Backend> make_fftw_backend() {
    return std::make_unique<FftwBackend>();
}

} // namespace ozma
