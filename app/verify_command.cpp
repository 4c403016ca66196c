#include "app/command.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/diagnostics/accuracy.hpp"
#include "pipeline/stream/axes.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

class Verdicts {
public:
    void add(std::size_t size, std::string_view loader, std::string_view sink, const Accuracy& accuracy, double bound) {
        fmt::print("{:>9}  {:<30}{:<9}{:<26}{:>8.1e}{:>8.0e}  {}\n", size, loader, sink, accuracy.layout,
                   accuracy.error, bound, accuracy.within(bound) ? "ok" : "WRONG");
        std::fflush(stdout);
        ++checks_;
        failures_ += accuracy.within(bound) ? 0 : 1;
    }

    void conclude(const std::string& device) const {
        if (failures_ > 0)
            throw MismatchError(fmt::format("{} fails {} of {} checks; try --portable, or search with --device cpu",
                                            device, failures_, checks_));
        fmt::print("All {} checks pass.\n", checks_);
    }

private:
    std::size_t checks_ = 0;
    std::size_t failures_ = 0;
};

void verify(const DeviceChoice& choice, std::size_t max_size) {
    const std::shared_ptr<fft::Device> device =
        open_opencl_device(choice, "'ozma verify' checks an OpenCL device against FFTW");
    fmt::print("{}: relative L2 errors against double-precision FFTW\n{:>9}  {:<30}{:<9}{:<26}{:>8}{:>8}\n",
               device->name(), "size", "samples", "result", "passes", "error", "bound");

    Verdicts report;
    const auto check = [&](const Loader& loader) {
        const std::size_t size = loader.transform.size;
        report.add(size, loader.name, "spectra", measure_transform(*device, loader.transform), error_bound(size));
        report.add(size, loader.name, "powers", measure_power(device, loader.transform), 2 * error_bound(size));
    };
    for (std::size_t size = fft::min_size; size <= max_size; size *= 2) {
        const std::vector<Loader> loaders = all_loaders(size);
        const bool every_loader = size == std::min(default_fft_size, max_size);
        std::ranges::for_each(std::span(loaders).first(every_loader ? loaders.size() : 1), check);
        if (every_loader) {
            for (const auto& [name, transform] : all_arrangements(size))
                report.add(size, name, "spectra", measure_transform(*device, transform), error_bound(size));
            report.add(size, "a small batch", "spectra", measure_transform(*device, {size}, 3, {.frames = 3}),
                       error_bound(size));
            report.add(size, "cf32, chirped", "powers", measure_chirps(*device, {size}), chirp_bound);
        }
    }
    report.conclude(device->name());
}

} // namespace

Command verify_command() {
    const auto job = std::make_shared<JobSettings>();
    const auto max_size = std::make_shared<std::size_t>(fft::max_size);
    std::vector<Argument> arguments = job_arguments(job, {Role::device, Role::driver});
    arguments.push_back({{"max-size", Form::value, "N", "Stop at this FFT size (default: 16M)"},
                         [max_size](const Words& words) { *max_size = parse_fft_size(words[0]); }});
    return {"verify", "Check every FFT size and loader on an OpenCL device against FFTW",
            "ozma verify --device opencl:0\n"
            "ozma verify --max-size 32K",
            arguments, [job, max_size] { verify(job->search.execution.device, *max_size); }};
}

} // namespace ozma
