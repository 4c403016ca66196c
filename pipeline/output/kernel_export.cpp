#include "pipeline/output/kernel_export.hpp"

#include "fft/kernel_source.hpp"
#include "fft/passes.hpp"
#include "fft/twiddles.hpp"
#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/storage/draft_file.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <array>
#include <list>

namespace ozma {
namespace {

namespace fs = std::filesystem;
using OrderedJson = nlohmann::ordered_json;

constexpr int format_version = 1;
constexpr const char* description_name = "launch.json";
constexpr const char* twiddles_name = "twiddles.f32";

constexpr std::array instructions{
    "Choose a number of frames, from 1 to max_frames.",
    "Make each buffer CL_MEM_READ_WRITE, from its file or of ceil(frames * bytes_per_frame) bytes.",
    "Fill a buffer that is 'zeroed' with zeros, before its first use.",
    "Build each launch's source. Set its kernel's arguments in the order given; a null buffer is a null cl_mem.",
    "Enqueue the launches in order on an in-order queue, in one dimension.",
    "A launch's global work size is local_work_size * ceil(frames * groups_per_frame).",
    "The output is X[k] = sum of x[n] exp(-2 pi i n k / N), in natural order.",
    "With each inverse_value in place of its value, the sign is +.",
    "To scale, multiply the last launch's real_scale and imaginary_scale.",
    "The output may be the input only if in_place is true."};

std::string source_name(std::size_t launch) {
    return fmt::format("launch-{}.cl", launch + 1);
}

// The buffer that a pass writes. The last pass writes where it reads, so the one before it can use the output.
std::string buffer_after(const fft::Layout& layout, std::size_t pass) {
    return pass + 2 >= layout.passes.size() ? "output" : fmt::format("scratch{}", pass % 2 + 1);
}

OrderedJson buffer_argument(const char* name, const OrderedJson& buffer) {
    return {{"name", name}, {"type", "buffer"}, {"buffer", buffer}};
}

OrderedJson zero_argument(const char* name) {
    return {{"name", name}, {"type", "uint"}, {"value", 0}};
}

OrderedJson unit_argument(const char* name, bool conjugates) {
    return {{"name", name}, {"type", "float"}, {"value", 1.0}, {"inverse_value", conjugates ? -1.0 : 1.0}};
}

// As in fft/arguments.hpp.
OrderedJson arguments_of(const fft::Layout& layout, std::size_t launch) {
    const bool first = launch == 0;
    const bool last = launch + 1 == layout.kernels();
    OrderedJson arguments{buffer_argument("samples", first ? "input" : buffer_after(layout, launch - 1)),
                          buffer_argument("imaginary_samples", nullptr),
                          buffer_argument("frame_list", nullptr),
                          buffer_argument("window", nullptr),
                          zero_argument("first_frame"),
                          unit_argument("input_sign", first),
                          buffer_argument("twiddles", "twiddles"),
                          {{"name", "frames"}, {"type", "uint"}, {"value", "frames"}},
                          buffer_argument("output", buffer_after(layout, launch)),
                          buffer_argument("imaginary_output", nullptr),
                          zero_argument("first_output_frame"),
                          unit_argument("real_scale", false),
                          unit_argument("imaginary_scale", last)};
    if (layout.join == fft::Join::ordered)
        for (const OrderedJson& argument :
             {buffer_argument("scratch", nullptr), buffer_argument("progress", "progress")})
            arguments.push_back(argument);
    return arguments;
}

OrderedJson describe(const KernelExport& kernels, std::span<const fft::Source> sources) {
    const fft::Transform& transform = kernels.transform;
    const fft::Layout& layout = kernels.layout;
    const std::size_t points = transform.points();

    OrderedJson buffers{{"input", {{"bytes_per_frame", to_double(points * transform.format.sample_bits()) / 8}}},
                        {"twiddles", {{"file", twiddles_name}}}};
    for (std::size_t pass = 0; pass < layout.passes.size(); ++pass)
        buffers[buffer_after(layout, pass)] = {{"bytes_per_frame", to_double(fft::cf32.bytes(points))}};
    if (layout.join == fft::Join::ordered)
        buffers["progress"] = {{"bytes_per_frame", to_double(sizeof(cl_uint))}, {"zeroed", true}};

    OrderedJson launches = OrderedJson::array();
    for (std::size_t launch = 0; launch < sources.size(); ++launch) {
        const fft::PassLayout& pass = layout.passes[launch];
        launches.push_back(
            {{"source", source_name(launch)},
             {"build_options", sources[launch].options},
             {"kernel", "transform"},
             {"local_work_size", pass.group_items()},
             {"groups_per_frame", to_double(pass.teams(points) * (layout.join == fft::Join::ordered ? 2 : 1)) /
                                      to_double(pass.group_blocks)},
             {"arguments", arguments_of(layout, launch)}});
    }

    return {{"format_version", format_version},
            {"size", transform.size},
            {"rows", transform.rows},
            {"input_format", kernels.format_name},
            {"output_format", "cf32"},
            {"layout", describe_fully(layout)},
            {"max_frames", fft::max_launch_points / points},
            {"in_place", transform.can_be_in_place() && layout.passes.size() == 1 && !layout.rereads()},
            {"instructions", instructions},
            {"buffers", buffers},
            {"launches", launches}};
}

} // namespace

fs::path write_kernels(const KernelExport& kernels, const fs::path& folder, bool overwrite) {
    const std::vector<fft::Source> sources =
        kernel_sources(kernels.transform, kernels.layout, fft::Sink::store, kernels.has_fma);
    const fft::Twiddles twiddles = make_twiddles(kernels.layout);

    std::vector<std::pair<std::string, std::string>> files; // names and contents
    for (const fft::Source& source : sources)
        files.emplace_back(source_name(files.size()),
                           fmt::format("// Written by Ozma " OZMA_VERSION "; {} says how to run it.\n"
                                       "// SPDX-License-Identifier: GPL-3.0-or-later\n\n{}",
                                       description_name, source.text));
    files.emplace_back(twiddles_name,
                       std::string(reinterpret_cast<const char*>(twiddles.data()), std::span(twiddles).size_bytes()));
    files.emplace_back(description_name, describe(kernels, sources).dump(2) + '\n');

    std::error_code error;
    fs::create_directories(folder, error);
    if (error)
        throw InputError(folder, "cannot be made a folder: " + error.message() + "; choose another name with -o");
    for (const auto& [name, content] : files)
        check_output_file(folder / name, overwrite);
    std::list<DraftFile> drafts;
    for (const auto& [name, content] : files) {
        drafts.emplace_back(folder / name).write(content);
        drafts.back().finish();
    }
    for (DraftFile& draft : drafts)
        draft.publish();
    if (overwrite) // an earlier export may have had more launches
        for (std::size_t launch = sources.size(); fs::remove(folder / source_name(launch), error);)
            ++launch;
    return folder / description_name;
}

} // namespace ozma
