#include "app/fft_arguments.hpp"
#include "pipeline/diagnostics/tuner.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

void print_trial(const Trial& trial) {
    if (trial.fault.empty())
        fmt::print("{:>12.4f}{:>10.1e}  {}\n", trial.speed.seconds_per_frame * 1e6, trial.speed.error,
                   describe_fully(trial.layout));
    else
        fmt::print("{:>12}{:>10}  {}: {}\n", "rejected", "", describe_fully(trial.layout), trial.fault);
    std::fflush(stdout);
}

void tune_all(const FftRequest& request) {
    const fft::Transform floats = request.transform();
    const std::shared_ptr<fft::Device> device =
        open_opencl_device(request.device(), "'ozma tune' tunes an OpenCL device");
    const std::size_t frames = request.frames_on(*device);
    if (!device->cache().store("a trial of the folder", {0}))
        throw InputError(
            "there is no cache folder to keep the result in; set OZMA_CACHE_DIR to one that can be written");
    fmt::print("FFTs of {} on {}\n", request.shape(), device->name());

    std::string failed;
    const auto tune_one = [&](const std::string& work, const fft::Transform& transform, fft::Sink sink,
                              std::size_t count) {
        fmt::print("\n{}, in batches of {}\n{:>12}{:>10}  passes\n", work, count, "us per FFT", "error");
        if (const std::optional<Trial> winner = tune(*device, transform, sink, count, print_trial))
            fmt::print("Remembered: {}\n", describe_fully(winner->layout));
        else
            failed += (failed.empty() ? "" : ", ") + work;
    };
    const fft::Transform signs = request.transform(fft::cs1);
    const fft::Transform bytes = request.transform(fft::cs8);
    tune_one("float to spectra", floats, fft::Sink::store, frames);
    tune_one("+-1 bits to spectra", signs, fft::Sink::store, frames);
    if (request.rows == 1) {
        tune_one("+-1 bits to peaks", signs, fft::Sink::power, tile_frames(signs));
        tune_one("8 bits to peaks", bytes, fft::Sink::power, tile_frames(bytes));
    }
    if (!failed.empty())
        throw MismatchError(fmt::format(
            "{} has no plan that runs and agrees with FFTW for {}; search with --device cpu", device->name(), failed));
}

} // namespace

Command tune_command() {
    const auto request = std::make_shared<FftRequest>();
    return {
        "tune", "Find and remember the fastest correct FFT plans for a device",
        "ozma tune --fft-size 32K\n"
        "ozma tune --fft-size 32K --batch 12",
        fft_arguments(request, "Transforms in a call; small and large batches are remembered apart (default: large)"),
        [request] { tune_all(*request); }};
}

} // namespace ozma
