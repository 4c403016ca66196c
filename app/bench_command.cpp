#include "app/command.hpp"
#include "pipeline/diagnostics/speed.hpp"
#include "pipeline/number.hpp"
#include "pipeline/quantity.hpp"
#include "pipeline/stream/axes.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

struct BenchRequest {
    std::size_t size = default_fft_size;
    std::optional<std::size_t> batch;
};

void print_row(std::string_view work, std::size_t size, const Speed& speed) {
    const double operations = 5 * real(size) * std::log2(real(size));
    const std::string row = fmt::format("{:<28}{:>12.4f}{:>10.0f}{:>10}  {}", work, speed.seconds_per_frame * 1e6,
                                        operations / speed.seconds_per_frame / 1e9,
                                        speed.layout.empty() ? "" : fmt::format("{:.1e}", speed.error), speed.layout);
    fmt::print("{}\n", trimmed(row));
    std::fflush(stdout);
}

void bench(const DeviceChoice& choice, const BenchRequest& request) {
    const std::size_t size = request.size;
    const std::shared_ptr<fft::Device> device = open_device(choice);
    // On a GPU, more than its caches hold.
    const std::size_t batch_samples = device && device->is_gpu() ? std::size_t{1} << 26 : std::size_t{1} << 20;
    const std::size_t batch = request.batch.value_or(fft::divide_up(batch_samples, size));

    fmt::print("FFTs of {} points on {}\n", size,
               device ? fmt::format("{}, in batches of {} that are on the device", device->name(), batch) : "the CPU");
    fmt::print("{:<28}{:>12}{:>10}{:>10}  passes\n", "work", "us per FFT", "GFLOPS", "error");
    print_row("FFTW on one core", size, {fftw_seconds_per_frame(size)});
    if (!device)
        return;
    print_row("copy (the memory's limit)", size, {copy_seconds_per_frame(*device, size, batch)});
    print_row("float to spectra", size, time_transform(*device, {size}, batch));
    print_row("+-1 bits to spectra", size, time_transform(*device, {size, fft::cs1}, batch));
    print_row("+-1 bits to peaks", size, time_peaks(*device, {size, fft::cs1}));
    print_row("8 bits to peaks", size, time_peaks(*device, {size, fft::cs8}));
}

} // namespace

Command bench_command() {
    const auto job = std::make_shared<Job>();
    const auto request = std::make_shared<BenchRequest>();
    std::vector<Argument> arguments = job_arguments(job, chooses_device);
    arguments.push_back({{"fft-size", Syntax::Form::value, "N", "Points in a transform (default: 32768)"},
                         [request](const Words& words) { request->size = parse_fft_size(words[0]); }});
    arguments.push_back(
        {{"batch", Syntax::Form::value, "N", "Transforms in a launch; the peaks rows always take a search's tile"},
         [request](const Words& words) { request->batch = parse_count(words[0], 1, std::uint64_t{1} << 30); }});
    return {"bench", "Time the FFT on a device", "ozma bench --fft-size 32K", arguments,
            [job, request] { bench(job->search.machine.device, *request); }};
}

} // namespace ozma
