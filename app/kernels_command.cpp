#include "app/fft_arguments.hpp"
#include "fft/plan.hpp"
#include "pipeline/input/formats.hpp"
#include "pipeline/input/headerless.hpp"
#include "pipeline/output/kernel_export.hpp"
#include "pipeline/quantity.hpp"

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
    const std::optional<fft::SampleFormat> samples = headerless_samples(request.format);
    if (!samples)
        throw InputError("--format: the kernels read cf32, cs16, cs8, cu8 or cs1");

    KernelExport kernels{request.transform(*samples), name_of(formats(), request.format), {}};
    if (request.for_device) {
        const auto device = open_opencl_device(request.device(), "'ozma kernels' plans for an OpenCL device");
        kernels.layout = fft::Plan(*device, kernels.transform, {request.batch.value_or(fft::many_frames)}).layout();
        kernels.has_fma = device->has_fma();
    } else {
        kernels.layout = choose_layout({request.size, request.rows}, common_limits);
    }
    const std::filesystem::path description = write_kernels(kernels, request.output, request.overwrite);
    fmt::print("FFTs of {} ({}); {} says how to run them\n", request.shape(), describe(kernels.layout),
               description.string());
}

} // namespace

Command kernels_command() {
    using Form = Syntax::Form;
    const auto request = std::make_shared<KernelsRequest>();
    std::vector<Argument> arguments{
        {{"output", Form::value, "DIR", "The folder to write", 'o'},
         [request](const Words& words) { request->output = words[0]; }},
        {{"format", Form::value, "NAME", "The input: cf32, cs16, cs8, cu8 or cs1 (default: cf32)"},
         [request](const Words& words) { request->format = value_named(formats(), words[0]); }},
        {{"overwrite", Form::flag, "", "Replace earlier files"},
         [request](const Words& words) { request->overwrite = parse_switch(words[0]); }}};
    for (Argument argument :
         fft_arguments(request, "With --device, the transforms in a call to plan for (default: many)")) {
        if (argument.syntax.name == "device") {
            argument.syntax.help =
                "Write this device's own best plan: opencl or opencl:N (default: one for any device)";
            argument.set = [request, set = argument.set](const Words& words) {
                set(words);
                request->for_device = true;
            };
        }
        arguments.push_back(argument);
    }
    return {"kernels", "Write the FFT as OpenCL C that runs without any library",
            "ozma kernels --fft-size 32K -o fft32k", arguments, [request] { export_kernels(*request); }};
}

} // namespace ozma
