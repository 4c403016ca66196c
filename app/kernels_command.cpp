#include "app/console.hpp"
#include "app/fft_arguments.hpp"
#include "app/headerless_formats.hpp"
#include "fft/plan.hpp"
#include "pipeline/output/kernel_export.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

// What nearly every OpenCL 1.2 GPU has.
constexpr fft::Limits common_limits{32768, 256};

struct KernelsRequest : FftRequest {
    std::filesystem::path output;
    Format format = Format::cf32;
    bool for_device = false;
    bool overwrite = false;
};

void export_kernels(const KernelsRequest& request) {
    if (request.output.empty())
        throw InputError("there is no folder to write; give -o DIR");

    KernelExport kernels{
        request.transform(headerless_samples(request.format).value()), name_of(formats(), request.format), {}};
    if (request.for_device) {
        const auto device = open_opencl_device(request.device(), "'ozma kernels' plans for an OpenCL device");
        kernels.layout = fft::Plan(*device, kernels.transform, {request.batch.value_or(fft::many_frames)}).layout();
        kernels.has_fma = device->has_fma();
    } else {
        kernels.layout = choose_layout({request.size, request.rows}, common_limits);
    }
    if (kernels.layout.join == fft::Join::slabs) // an export's launches are a fixed list, on one queue
        kernels.layout.join = fft::Join::none;
    const std::filesystem::path description = write_kernels(kernels, request.output, request.overwrite);
    fmt::print("FFTs of {} ({}); {} says how to run them\n", request.shape(), describe(kernels.layout),
               printable(description));
}

} // namespace

Command kernels_command() {
    const auto request = std::make_shared<KernelsRequest>();
    const std::vector<Named<Format>> inputs = headerless_formats(/*with_real=*/false);
    std::vector<Argument> arguments{
        {{"output", Form::value, "DIR", "The folder to write", 'o'},
         [request](const Words& words) { request->output = words[0]; }},
        {offering(inputs, {"format", Form::value, "NAME", "The input: " + list_names(inputs) + " (default: cf32)"}),
         [request, inputs](const Words& words) { request->format = value_named(inputs, words[0]); }},
        flag_argument("overwrite", "Replace earlier files", request->overwrite)};
    const Argument device = job_arguments({request, &request->job}, Role::device).front();
    arguments.emplace_back(
        Syntax{device.syntax.name, Form::value, "NAME",
               "Write this device's own best plan: opencl or opencl:N (default: one for any device)"},
        [request, set = device.set](const Words& words) {
            set(words);
            request->for_device = true;
        });
    std::ranges::move(
        fft_arguments(request, "With --device, the transforms in a call to plan for (default: many)", Role::driver),
        std::back_inserter(arguments));
    return {"kernels", "Write the FFT as OpenCL C that runs without any library",
            "ozma kernels --fft-size 32K -o fft32k\n"
            "ozma kernels --fft-size 4K --format cs8 --device opencl:0 -o fft4k",
            needing({"output"}, arguments), [request] { export_kernels(*request); }};
}

} // namespace ozma
