#include "bench/cufft_kernels.hpp"
#include "bench/cufftdx_kernels.hpp"
#include "bench/peer.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/input/file.hpp"
#include "pipeline/stages/spectra/fftw_power.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"

#include <cuda_runtime.h>
#include <cufftXt.h>
#include <fmt/core.h>
#include <nvrtc.h>

#include <cstring>
#include <memory>
#include <numbers>
#include <stdexcept>

namespace ozma::bench {
namespace {

constexpr bool has_callbacks = CUFFT_VERSION >= 11300;

template <typename Status>
void check(Status status) {
    if (status != Status{})
        throw std::runtime_error("CUDA or cuFFT gave error " + std::to_string(status));
}

template <typename T>
auto allocate(std::size_t count) {
    T* memory = nullptr;
    check(cudaMalloc(&memory, count * sizeof(T)));
    std::unique_ptr<T, decltype(&cudaFree)> owned(memory, cudaFree);
    check(cudaMemset(memory, 0, count * sizeof(T)));
    return owned;
}

template <typename T>
auto upload(const Frames& frames) {
    const std::size_t bytes = frames.transform.input_bytes(frames.count);
    auto samples = allocate<T>(bytes / sizeof(T));
    check(cudaMemcpy(samples.get(), frames.samples.data(), bytes, cudaMemcpyHostToDevice));
    return samples;
}

// The search's threshold, for +-1 +-i samples.
float peak_threshold(std::size_t size) {
    return peak_floor(size) * static_cast<float>(2 * size);
}

std::vector<char> compile_callbacks(std::size_t size) {
    const File file(OZMA_CUFFT_CALLBACKS);
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, 0));
    const std::string source = fmt::format("#define SIZE {}\n#define THRESHOLD float({})\n{}", size,
                                           peak_threshold(size), file.text(0, file.size()));
    const std::string architecture = fmt::format("-arch=compute_{}{}", card.major, card.minor);
    const std::array options{architecture.c_str(), "-dlto", "-rdc=true"};

    nvrtcProgram program{};
    check(nvrtcCreateProgram(&program, source.c_str(), "cufft_callbacks.cu", 0, nullptr, nullptr));
    check(nvrtcCompileProgram(program, options.size(), options.data()));
    std::size_t bytes = 0;
    check(nvrtcGetLTOIRSize(program, &bytes));
    std::vector<char> code(bytes);
    check(nvrtcGetLTOIR(program, code.data()));
    check(nvrtcDestroyProgram(&program));
    return code;
}

class CufftPlan {
public:
    /// The callbacks are used where their memory is given.
    explicit CufftPlan(const Frames& frames, std::uint8_t* packed = nullptr, float* peaks = nullptr)
        : type_(frames.transform.has_real_input() ? CUFFT_R2C : CUFFT_C2C) {
        check(cufftCreate(&plan_));
#if CUFFT_VERSION >= 11300
        const std::vector<char> code =
            packed != nullptr || peaks != nullptr ? compile_callbacks(frames.transform.size) : std::vector<char>();
        std::array<void*, 2> memory{packed, peaks};
        if (packed != nullptr)
            check(
                cufftXtSetJITCallback(plan_, "load_signs", code.data(), code.size(), CUFFT_CB_LD_COMPLEX, &memory[0]));
        if (peaks != nullptr)
            check(
                cufftXtSetJITCallback(plan_, "store_peak", code.data(), code.size(), CUFFT_CB_ST_COMPLEX, &memory[1]));
#endif
        std::array lengths{static_cast<int>(frames.transform.rows), static_cast<int>(frames.transform.size)};
        const std::span<int> used = std::span(lengths).last(frames.transform.rows > 1 ? 2 : 1);
        std::size_t work_bytes = 0;
        check(cufftMakePlanMany(plan_, static_cast<int>(used.size()), used.data(), nullptr, 1, 0, nullptr, 1, 0, type_,
                                static_cast<int>(frames.count), &work_bytes));
    }
    CufftPlan(const CufftPlan&) = delete;
    CufftPlan& operator=(const CufftPlan&) = delete;
    ~CufftPlan() {
        cufftDestroy(plan_);
    }

    void run(cufftComplex* input, cufftComplex* output) const {
        check(type_ == CUFFT_R2C ? cufftExecR2C(plan_, &input->x, output)
                                 : cufftExecC2C(plan_, input, output, CUFFT_FORWARD));
    }

private:
    cufftType type_;
    cufftHandle plan_{};
};

double seconds_per_frame(const Frames& frames, const std::function<void()>& launch) {
    const double seconds = seconds_per_launch(launch, [] { check(cudaDeviceSynchronize()); });
    check(cudaGetLastError());
    return seconds / to_double(frames.count);
}

double error_of_spectra(const Frames& frames, const cufftComplex* spectra) {
    const ReadSpectra read = [&](std::size_t frame, std::span<std::complex<float>> bins) {
        check(cudaMemcpy(bins.data(), spectra + frame * bins.size(), bins.size_bytes(), cudaMemcpyDeviceToHost));
    };
    return spectra_error(frames, read, Coverage::spread);
}

// Of the first and last frames.
double error_of_peaks(const Frames& frames, const float* peaks) {
    const std::size_t size = frames.transform.size;
    const float threshold = peak_threshold(size);
    std::vector<float> all(frames.count);
    check(cudaMemcpy(all.data(), peaks, all.size() * sizeof(float), cudaMemcpyDeviceToHost));
    const std::array<std::uint32_t, 2> ends{0, static_cast<std::uint32_t>(frames.count - 1)};
    const std::array found{std::max(all.front(), threshold), std::max(all.back(), threshold)};
    const std::vector<float> weights(size, 1);
    FftwPower<double> reference({frames.transform, {0, size}});
    return relative_error(found, reference.power(frames.samples, {ends, ends.size(), weights, threshold}).peaks);
}

// What the chain of trials should find in one frame.
float boxcar_peak(std::span<const std::complex<float>> spectrum, std::size_t kept, std::uint32_t trial) {
    Fftw<double> fft(spectrum.size(), true);
    for (std::uint32_t k = 0; k < spectrum.size(); ++k) {
        const std::complex<double> bin =
            std::complex<double>(spectrum[k]) * std::polar(1.0, 2 * std::numbers::pi * 0x1p-32 * (k * k * trial));
        fft.input()[2 * k] = bin.real();
        fft.input()[2 * k + 1] = bin.imag();
    }
    const std::span<const std::complex<double>> filtered_samples = fft.run();
    double peak = boxcar_threshold;
    for (std::size_t width = 1; width <= 512; width *= 2)
        for (std::size_t first = 0; first < kept; first += width) {
            double sum = 0;
            for (const std::complex<double> sample : filtered_samples.subspan(first, width))
                sum += std::norm(sample);
            peak = std::max(peak, (sum - to_double(width)) / std::sqrt(to_double(width)));
        }
    return static_cast<float>(peak);
}

} // namespace

Speed time_cufft_trials(const Frames& frames, std::size_t kept) {
    const std::size_t size = frames.transform.size;
    std::vector<std::complex<float>> bins(size);
    std::memcpy(bins.data(), frames.samples.data(), size * sizeof bins[0]);
    for (std::complex<float>& bin : bins) // for a mean power of 1
        bin *= static_cast<float>(std::sqrt(1.5 / to_double(size)));
    const auto spectrum = upload<cufftComplex>({frames.transform, 1, std::as_bytes(std::span(bins))});
    const auto filtered = allocate<cufftComplex>(size * frames.count);
    const auto apart = allocate<cufftComplex>(size * frames.count);
    const auto found = allocate<float>(frames.count);
    const CufftPlan plan(frames);

    Speed best{std::numeric_limits<double>::infinity()};
    for (cufftComplex* const filtered_samples : {filtered.get(), apart.get()})
        best.seconds_per_frame = std::min(best.seconds_per_frame, seconds_per_frame(frames, [&] {
                                              apply_filters(spectrum.get(), size, frames.count, filtered.get());
                                              plan.run(filtered.get(), filtered_samples);
                                              find_boxcars(filtered_samples, size, kept, frames.count, found.get());
                                          }));
    std::vector<float> peaks(frames.count);
    check(cudaMemcpy(peaks.data(), found.get(), peaks.size() * sizeof(float), cudaMemcpyDeviceToHost));
    const auto highest = std::ranges::max_element(peaks);
    best.error = std::abs(*highest / boxcar_peak(bins, kept, static_cast<std::uint32_t>(highest - peaks.begin())) - 1);
    return best;
}

// The error is what the first frame's bytes are off by, beyond their rounding.
Speed time_cufft_templates(const Frames& frames, std::size_t kept) {
    const std::size_t size = frames.transform.size;
    std::vector<std::complex<float>> chirp(size);
    for (std::size_t i = 0; i < size; ++i) // for a mean power of about 10
        chirp[i] = std::polar(4 / std::sqrt(to_double(size)), to_double(i * i) / to_double(size));
    const auto input = upload<cufftComplex>(frames);
    const auto on_card = upload<cufftComplex>({frames.transform, 1, std::as_bytes(std::span(chirp))});
    const auto products = allocate<cufftComplex>(size * frames.count);
    const auto apart = allocate<cufftComplex>(size * frames.count);
    const auto powers = allocate<std::uint8_t>(kept * frames.count);
    const CufftPlan plan(frames);

    Speed best{std::numeric_limits<double>::infinity()};
    for (cufftComplex* const spectra : {products.get(), apart.get()})
        best.seconds_per_frame =
            std::min(best.seconds_per_frame, seconds_per_frame(frames, [&] {
                         apply_template(input.get(), on_card.get(), size, frames.count, products.get());
                         plan.run(products.get(), spectra);
                         store_powers(spectra, size, kept, frames.count, powers.get());
                     }));

    std::vector<std::uint8_t> found(kept);
    check(cudaMemcpy(found.data(), powers.get(), kept, cudaMemcpyDeviceToHost));
    std::vector<std::complex<float>> first(size);
    std::memcpy(first.data(), frames.samples.data(), size * sizeof first[0]);
    Fftw<double> fft(size, true);
    for (std::size_t i = 0; i < size; ++i) {
        fft.input()[2 * i] = (first[i] * chirp[i]).real();
        fft.input()[2 * i + 1] = (first[i] * chirp[i]).imag();
    }
    const std::span<const std::complex<double>> wanted = fft.run().subspan((size - kept) / 2, kept);
    for (std::size_t i = 0; i < kept; ++i)
        best.error = std::max(best.error, (std::abs(found[i] - std::min(std::norm(wanted[i]), 255.0)) - 0.5) / 255);
    return best;
}

Speed time_cufft(const Frames& frames) {
    const auto input = upload<cufftComplex>(frames);
    const auto spectra = allocate<cufftComplex>(frames.transform.bins() * frames.count);
    const CufftPlan plan(frames);
    const double seconds = seconds_per_frame(frames, [&] { plan.run(input.get(), spectra.get()); });
    return {seconds, error_of_spectra(frames, spectra.get())};
}

std::optional<Speed> time_cufft_chain(const Frames& frames, Step unpacking, Step peaks) {
    if (!has_callbacks && (unpacking == Step::callback || peaks == Step::callback))
        return std::nullopt;
    const std::size_t size = frames.transform.size;
    const auto packed = upload<std::uint8_t>(frames);
    const auto unpacked = allocate<cufftComplex>(size * frames.count);
    const auto apart = allocate<cufftComplex>(size * frames.count);
    const auto found = allocate<float>(frames.count);
    const CufftPlan plan(frames, unpacking == Step::callback ? packed.get() : nullptr,
                         peaks == Step::callback ? found.get() : nullptr);

    std::optional<Speed> best;
    for (cufftComplex* const spectra : {unpacked.get(), apart.get()}) {
        check(cudaMemset(found.get(), 0, frames.count * sizeof(float)));
        const double seconds = seconds_per_frame(frames, [&] {
            if (unpacking == Step::kernel)
                unpack_signs(packed.get(), unpacked.get(), size * frames.count);
            plan.run(unpacked.get(), spectra);
            if (peaks == Step::kernel)
                find_peaks(spectra, size, frames.count, found.get());
        });
        if (!best || seconds < best->seconds_per_frame)
            best = {seconds,
                    peaks == Step::none ? error_of_spectra(frames, spectra) : error_of_peaks(frames, found.get())};
    }
    return best;
}

#ifdef OZMA_HAS_CUFFTDX
std::vector<Speed> time_cufftdx(const Frames& frames, bool to_peaks) {
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, 0));
    if (card.major != 9)
        return {};
    const std::size_t bins = frames.transform.size * frames.count;
    const auto samples = upload<std::byte>(frames);
    const auto spectra = allocate<cufftComplex>(bins);
    const auto found = allocate<float>(frames.count);
    const DxBatch batch{.samples = samples.get(),
                        .signs = frames.transform.format == fft::cs1,
                        .frames = frames.count,
                        .spectra = spectra.get(),
                        .peaks = to_peaks ? found.get() : nullptr,
                        .threshold = peak_threshold(frames.transform.size)};

    std::vector<Speed> speeds;
    for (const DxKernel& kernel : cufftdx_kernels(batch)) {
        check(cudaMemset(spectra.get(), 0, bins * sizeof(cufftComplex)));
        check(cudaMemset(found.get(), 0, frames.count * sizeof(float)));
        const double seconds = seconds_per_frame(frames, kernel.launch);
        speeds.push_back({seconds,
                          to_peaks ? error_of_peaks(frames, found.get()) : error_of_spectra(frames, spectra.get()),
                          kernel.layout});
    }
    return speeds;
}
#endif

} // namespace ozma::bench
