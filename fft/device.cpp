#include "fft/device.hpp"

#include "fft/card.hpp"
#include "kernels/sources.hpp"

#include <algorithm>
#include <tuple>

namespace ozma::fft {
namespace {

// A tenth of the half second that a launch may take, since a kernel's cost can jump with its arguments.
constexpr double display_slice_s = 0.05;

bool is_usable(const cl::Device& device) {
    const std::string language = device.getInfo<CL_DEVICE_OPENCL_C_VERSION>();
    return !language.starts_with("OpenCL C 1.0") && !language.starts_with("OpenCL C 1.1") &&
           device.getInfo<CL_DEVICE_AVAILABLE>() != 0 && device.getInfo<CL_DEVICE_COMPILER_AVAILABLE>() != 0 &&
           device.getInfo<CL_DEVICE_ENDIAN_LITTLE>() != 0;
}

// Vendors count compute units differently, so a card with memory of its own goes before an integrated one.
auto rank(const cl::Device& device) {
    return std::tuple(is_gpu(device), device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() == 0,
                      device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>() * device.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>());
}

std::vector<cl::Device> without_duplicates(std::vector<cl::Device> devices) {
    std::stable_partition(devices.begin(), devices.end(), is_from_maker);
    std::vector<cl::Device> kept;
    for (const cl::Device& device : devices)
        if (std::ranges::none_of(kept, [&](const cl::Device& other) { return is_same_card(device, other); }))
            kept.push_back(device);
    return kept;
}

std::shared_ptr<Pacer> pacer_for(const cl::Device& device, const DeviceOptions& options) {
    if (!options.pacer && options.spares_display && drives_display(device))
        return std::make_shared<Pacer>(display_slice_s, [] {});
    return options.pacer;
}

} // namespace

bool is_gpu(const cl::Device& device) {
    return (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_GPU) != 0;
}

std::vector<cl::Device> find_devices() {
    std::vector<cl::Platform> platforms;
    try {
        cl::Platform::get(&platforms);
    } catch (const cl::Error&) {
        return {}; // the loader reports "no driver" as an error
    }

    std::vector<cl::Device> found;
    for (const cl::Platform& platform : platforms) {
        try {
            std::vector<cl::Device> devices;
            platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
            std::ranges::copy_if(devices, std::back_inserter(found), is_usable);
        } catch (const cl::Error&) {
            continue; // one broken driver must not hide the others
        }
    }
    found = without_duplicates(std::move(found));
    std::ranges::stable_sort(found, std::greater{}, rank);
    return found;
}

Device::Device(const cl::Device& device, const DeviceOptions& options) : Device(cl::Context(device), device, options) {}

Device::Device(cl::Context context, const cl::Device& device, const DeviceOptions& options)
    : quirks_(options.tuning == Tuning::best ? quirks_of(device) : Quirks{}), device_(device),
      context_(std::move(context)), limits_{device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>(),
                                            std::min(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>(),
                                                     device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>()[0]),
                                            quirks_.ordered_groups, quirks_.ptx},
      cache_(options.cache_folder), is_guest_(options.pacer != nullptr), pacer_(pacer_for(device, options)),
      watcher_(options.watcher) {
    if (quirks_.unreported_local_bytes > limits_.local_bytes && has_local_memory(quirks_.unreported_local_bytes))
        limits_.local_bytes = quirks_.unreported_local_bytes;
    if (options.limits)
        limits_ = {std::min(limits_.local_bytes, options.limits->local_bytes),
                   std::min(limits_.group_items, options.limits->group_items), options.limits->ordered_groups,
                   limits_.ptx && options.limits->ptx};
}

Limits Device::reported_limits() const {
    return {std::min<std::size_t>(limits_.local_bytes, device_.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()),
            limits_.group_items};
}

std::string Device::identity() const {
    return name() + '\n' + device_.getInfo<CL_DEVICE_VERSION>() + '\n' + device_.getInfo<CL_DRIVER_VERSION>();
}

bool Device::has_fma() const {
    // CPU runtimes claim to have FMA even where they call a library routine for it.
    return is_gpu() && (device_.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() & CL_FP_FMA) != 0;
}

cl::Program Device::build(const Source& source) {
    const std::string key = source.options + '\n' + source.text;
    const std::lock_guard lock(programs_mutex_);
    auto known = programs_.find(key);
    if (known == programs_.end())
        known =
            programs_
                .emplace(key,
                         load_or_compile({std::string(pacer_ ? Pacer::preamble : "") + source.text, source.options}))
                .first;
    return known->second;
}

cl::Program Device::load_or_compile(const Source& source) {
    const std::string& options = source.options;
    const std::string key = identity() + '\n' + options + '\n' + source.text;
    if (const auto binary = cache_.load(key)) {
        try {
            cl::Program program(context_, {device_}, cl::Program::Binaries{*binary});
            program.build({device_}, options.c_str());
            return program;
        } catch (const cl::Error&) {
            // The driver no longer takes it; compile afresh and replace it.
        }
    }
    cl::Program program = compile(source);
    if (!cache_.is_on()) // asking for the binary makes PoCL compile every kernel a second time
        return program;
    const std::vector<cl::Device> devices = program.getInfo<CL_PROGRAM_DEVICES>();
    const auto index = static_cast<std::size_t>(
        std::ranges::find(devices, device_(), [](const cl::Device& device) { return device(); }) - devices.begin());
    cache_.store(key, program.getInfo<CL_PROGRAM_BINARIES>().at(index));
    return program;
}

cl::Program Device::compile(const Source& source) const {
    const auto compile_with = [&](const std::string& options) {
        cl::Program program(context_, source.text);
        program.build({device_}, options.c_str());
        return program;
    };
    cl::Program program = compile_with(source.options);
    try {
        if (!quirks_.more_registers.empty() && spills_registers(program, device_))
            return compile_with(source.options + ' ' + quirks_.more_registers);
    } catch (const cl::Error&) {
        // Its work-groups are too large for fewer threads, so it spills.
    }
    return program;
}

bool Device::can_launch(const cl::Kernel& kernel, std::size_t group_items) const {
    return quirks_.understates_kernel_group_items ||
           (kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device_) >= group_items &&
            kernel.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(device_) <= device_.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>());
}

bool Device::has_local_memory(std::size_t bytes) {
    try {
        const std::string source =
            "#define WORDS " + std::to_string(bytes / 4) + "u\n" + std::string(kernels::probe_local_memory);
        cl::Kernel probe(build({source}), "probe_local_memory");
        const cl::Buffer counter = make_buffer(std::vector<cl_uint>{0});
        const Queue queue = make_queue();
        probe.setArg(0, counter);
        queue.enqueueNDRangeKernel(probe, cl::NullRange, 256, 256);
        cl_uint errors = 1;
        queue.enqueueReadBuffer(counter, CL_TRUE, 0, sizeof errors, &errors);
        return errors == 0;
    } catch (const cl::Error&) {
        return false;
    }
}

} // namespace ozma::fft
