// Stands between the program and OpenCL, and makes the real devices pass for GPUs. It reports a model's limits, and
// refuses what exceeds them with the errors that a driver gives.
//   OZMA_IMITATE=MODEL[,KEY=VALUE...]  a model from the table below, with changes, such as "small,largest_buffer=8M".
//                                      Several, between semicolons, go to the real devices in turn
//   OZMA_IMITATION_LOG=FOLDER          saves each program there as N.cl, with its options in the first line. The file
//                                      `log` gets "launch N KERNEL GROUP_ITEMS GROUPS GIVEN_LOCAL_BYTES" for each
//                                      launch, and "buffer BYTES BYTES_IN_ALL" for each buffer in the GPU's memory
#include "tests/support/preloaded.hpp"

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <sstream>
#include <vector>

using namespace ozma::test;

namespace {

// memory, largest_buffer and local are in bytes. items: in a work-group. wave: work-items that run as one.
// shared: the memory is the host's. display: NVIDIA's driver ends long launches. bus: the PCI bus, or 0 not to say.
// spills: what Intel's driver says that every kernel spills.
// runs: 0 to skip every launch, which saves the real driver most of its compiling.
constexpr const char* defaults = "version=1.2,shared=0,display=0,bus=0,spills=0,runs=1,local=64K,items=256,wave=32";
const std::map<std::string, std::string> models{
    {"gfx906", "vendor=AMD,units=60,memory=16G,largest_buffer=13G,wave=64"},
    {"gfx90a", "vendor=AMD,units=104,memory=64G,largest_buffer=54G,wave=64"},
    {"gfx1030", "vendor=AMD,units=36,memory=16G,largest_buffer=13G"},
    {"gfx1100", "vendor=AMD,units=48,memory=24G,largest_buffer=20G"},
    {"arc", "vendor=Intel,units=512,memory=16G,largest_buffer=4G,items=1024"},
    {"integrated", "vendor=Intel,units=96,memory=6G,largest_buffer=2G,items=512,shared=1"},
    {"small", "vendor=Other,units=4,memory=512M,largest_buffer=128M,local=32K,items=64"},
};

struct Vendor {
    cl_uint id;
    std::string name;
    std::string extensions;
};

const std::map<std::string, Vendor> vendors{
    {"AMD", {0x1002, "Advanced Micro Devices, Inc.", "cl_amd_device_attribute_query"}},
    {"Intel", {0x8086, "Intel(R) Corporation", "cl_intel_subgroup_matrix_multiply_accumulate"}},
    {"NVIDIA", {0x10DE, "NVIDIA Corporation", "cl_nv_device_attribute_query"}},
    {"Mesa", {0x1002, "Mesa/X.org", ""}},
    {"Other", {0, "Another maker", ""}},
};

std::vector<std::string> split(const std::string& text, char separator) {
    std::istringstream stream(text);
    std::vector<std::string> parts;
    for (std::string part; std::getline(stream, part, separator);)
        parts.push_back(part);
    return parts;
}

class Gpu {
public:
    explicit Gpu(const std::string& description) : model(split(description, ',').at(0)) {
        for (const std::string& setting : split(defaults + (',' + models.at(model)), ','))
            settings_[split(setting, '=').at(0)] = split(setting, '=').at(1);
        for (const std::string& change : split(description, ','))
            if (change != model)
                settings_.at(split(change, '=').at(0)) = split(change, '=').at(1);
    }

    [[nodiscard]] const std::string& text(const std::string& key) const { return settings_.at(key); }
    [[nodiscard]] const Vendor& vendor() const { return vendors.at(text("vendor")); }

    template <typename Number = std::size_t>
    [[nodiscard]] Number number(const std::string& key) const {
        const std::size_t prefix = std::string_view("KMG").find(text(key).back());
        return static_cast<Number>(std::stoull(text(key)) << (prefix == std::string::npos ? 0 : 10 * (prefix + 1)));
    }

    std::string model;
    cl_device_id real = nullptr;
    std::size_t bytes_in_use = 0;

private:
    std::map<std::string, std::string> settings_;
};

struct State {
    State() {
        const char* const described = std::getenv("OZMA_IMITATE");
        for (const std::string& description : split(described != nullptr ? described : "small", ';'))
            gpus.emplace_back(description);
        if (const char* const chosen = std::getenv("OZMA_IMITATION_LOG"))
            log.open((folder = chosen) + "/log");
    }

    std::recursive_mutex mutex;
    std::vector<Gpu> gpus;
    std::string folder;
    std::ofstream log;
    std::size_t programs = 0;
    std::map<cl_program, std::size_t> program_numbers;
    std::map<cl_kernel, std::map<cl_uint, std::size_t>> given_local_bytes; // by argument
};

// Never destroyed, since drivers release buffers while the program exits.
State& state() {
    static auto* const only = new State;
    return *only;
}

// Devices beyond those described are like the last.
Gpu& gpu_of(cl_device_id device) {
    const std::lock_guard lock(state().mutex);
    for (Gpu& gpu : state().gpus)
        if (gpu.real == nullptr || gpu.real == device) {
            gpu.real = device;
            return gpu;
        }
    return state().gpus.back();
}

template <typename Value, typename Ask, typename Object>
Value info(Ask ask, Object object, cl_uint name) {
    Value value{};
    ask(object, name, sizeof(Value), &value, nullptr); // NOLINT(bugprone-sizeof-expression): handles too
    return value;
}

template <typename... Words>
void log(const Words&... words) {
    const std::lock_guard lock(state().mutex);
    ((state().log << words << ' '), ...);
    state().log << std::endl;
}

// Where the answer to a query goes.
struct Answer {
    std::size_t room;
    void* value;
    std::size_t* size;

    [[nodiscard]] cl_int bytes(const void* from, std::size_t count) const {
        if (value != nullptr && room < count)
            return CL_INVALID_VALUE;
        if (value != nullptr)
            std::memcpy(value, from, count);
        if (size != nullptr)
            *size = count;
        return CL_SUCCESS;
    }
    cl_int operator()(const std::string& text) const { return bytes(text.c_str(), text.size() + 1); }
    template <typename Value>
    cl_int operator()(const Value& number) const {
        return bytes(&number, sizeof(Value)); // NOLINT(bugprone-sizeof-expression): handles too
    }
};

// Each imitated GPU has a platform of its own, whose handle is the Gpu's address.
const Gpu* gpu_of(cl_platform_id platform) {
    for (const Gpu& gpu : state().gpus)
        if (static_cast<const void*>(&gpu) == platform)
            return &gpu;
    return nullptr;
}

void forget_buffer(cl_mem /*buffer*/, void* given) {
    const std::unique_ptr<std::pair<Gpu*, std::size_t>> held(static_cast<std::pair<Gpu*, std::size_t>*>(given));
    const std::lock_guard lock(state().mutex);
    held->first->bytes_in_use -= held->second;
}

void save(cl_program program, const char* options) {
    std::size_t size = 0;
    clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, nullptr, &size);
    std::string source(size + 1, '\0');
    clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, source.data(), nullptr);
    const std::lock_guard lock(state().mutex);
    state().program_numbers[program] = ++state().programs;
    std::ofstream(state().folder + '/' + std::to_string(state().programs) + ".cl") << "// " << options << '\n'
                                                                                   << source.c_str();
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): shorter than OpenCL's

extern "C" cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t room, void* value,
                                    size_t* size) {
    const Gpu* const gpu = gpu_of(platform);
    if (gpu == nullptr)
        return next_function(clGetPlatformInfo, __func__)(platform, name, room, value, size);
    return Answer{room, value, size}(name == CL_PLATFORM_VERSION ? "OpenCL 1.2 imitated" : gpu->vendor().name);
}

extern "C" cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void* value, size_t* size) {
    const Gpu& gpu = gpu_of(device);
    const Answer answer{room, value, size};
    const std::size_t items = gpu.number("items");
    switch (name) {
    case CL_DEVICE_TYPE:
        return answer(cl_device_type{CL_DEVICE_TYPE_GPU});
    case CL_DEVICE_NAME:
        return answer("imitated " + gpu.model + " of " + gpu.text("vendor"));
    case CL_DEVICE_PLATFORM:
        return answer(&gpu);
    case CL_DEVICE_VENDOR:
        return answer(gpu.vendor().name);
    case CL_DEVICE_VENDOR_ID:
        return answer(gpu.vendor().id);
    case CL_DEVICE_VERSION:
        return answer("OpenCL " + gpu.text("version") + " imitated");
    case CL_DEVICE_OPENCL_C_VERSION:
        return answer("OpenCL C " + gpu.text("version") + ' ');
    case CL_DEVICE_EXTENSIONS:
        return answer(gpu.vendor().extensions +
                      (gpu.number("bus") > 0 && gpu.text("vendor") != "AMD" ? " cl_khr_pci_bus_info" : ""));
    case CL_DEVICE_PCI_BUS_INFO_KHR:
        return answer(cl_device_pci_bus_info_khr{0, gpu.number<cl_uint>("bus"), 0, 0});
    case CL_DEVICE_SINGLE_FP_CONFIG:
        return answer(cl_device_fp_config{CL_FP_FMA | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST});
    case CL_DEVICE_TOPOLOGY_AMD: // 1 for PCI Express, 17 spare bytes, the bus, the device and the function
        return answer(std::array<cl_uint, 6>{gpu.number("bus") > 0, 0, 0, 0, 0, gpu.number<cl_uint>("bus") << 8});
    case CL_DEVICE_MAX_COMPUTE_UNITS:
        return answer(gpu.number<cl_uint>("units"));
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
        return answer(items);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
        return answer(std::array{items, items, items});
    case CL_DEVICE_LOCAL_MEM_SIZE:
        return answer(gpu.number<cl_ulong>("local"));
    case CL_DEVICE_GLOBAL_MEM_SIZE:
        return answer(gpu.number<cl_ulong>("memory"));
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
        return answer(gpu.number<cl_ulong>("largest_buffer"));
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
        return answer(gpu.number<cl_bool>("shared"));
    case CL_DEVICE_WAVEFRONT_WIDTH_AMD:
    case CL_DEVICE_WARP_SIZE_NV:
        return answer(gpu.number<cl_uint>("wave"));
    case CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV:
        return answer(gpu.number<cl_bool>("display"));
    case CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV: // too old for Ozma's PTX, which the real driver cannot compile
    case CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV:
        return answer(cl_uint{5});
    default:
        return next_function(clGetDeviceInfo, __func__)(device, name, room, value, size);
    }
}

extern "C" cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name,
                                           size_t room, void* value, size_t* size) {
    if (name == CL_KERNEL_WORK_GROUP_SIZE)
        return Answer{room, value, size}(gpu_of(device).number("items"));
    if (name == CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)
        return Answer{room, value, size}(gpu_of(device).number("wave"));
    if (name == CL_KERNEL_SPILL_MEM_SIZE_INTEL)
        return Answer{room, value, size}(gpu_of(device).number<cl_ulong>("spills"));
    return next_function(clGetKernelWorkGroupInfo, __func__)(kernel, device, name, room, value, size);
}

extern "C" cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host, cl_int* status) {
    Gpu& gpu = gpu_of(info<cl_device_id>(clGetContextInfo, context, CL_CONTEXT_DEVICES));
    const auto refuse = [&](cl_int error) {
        if (status != nullptr)
            *status = error;
        return nullptr;
    };
    if (bytes > gpu.number("largest_buffer"))
        return refuse(CL_INVALID_BUFFER_SIZE);
    auto* const create = next_function(clCreateBuffer, __func__);
    if ((flags & (CL_MEM_ALLOC_HOST_PTR | CL_MEM_USE_HOST_PTR)) != 0)
        return create(context, flags, bytes, host, status);
    {
        const std::lock_guard lock(state().mutex);
        if (gpu.bytes_in_use + bytes > gpu.number("memory"))
            return refuse(CL_MEM_OBJECT_ALLOCATION_FAILURE);
        log("buffer", bytes, gpu.bytes_in_use += bytes);
    }
    cl_mem buffer = create(context, flags, bytes, host, status);
    clSetMemObjectDestructorCallback(buffer, forget_buffer, new std::pair(&gpu, bytes));
    return buffer;
}

extern "C" cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                                 void (*notify)(cl_program, void*), void* data) {
    if (gpu_of(*devices).text("version") < "1.2")
        return CL_INVALID_BUILD_OPTIONS;
    if (!state().folder.empty())
        save(program, options);
    const std::string_view all = options;
    const std::string standard(all.substr(0, all.find(" -cl-intel")));
    return next_function(clBuildProgram, __func__)(program, count, devices, standard.c_str(), notify, data);
}

extern "C" cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void* value) {
    {
        const std::lock_guard lock(state().mutex);
        auto& given = state().given_local_bytes[kernel];
        // A null buffer may come the same way as local memory does.
        given[index] = value == nullptr && bytes != sizeof(cl_mem) ? bytes : 0;
    }
    return next_function(clSetKernelArg, __func__)(kernel, index, bytes, value);
}

extern "C" cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                         const size_t* offset, const size_t* global, const size_t* local, cl_uint waits,
                                         const cl_event* wait_list, cl_event* event) {
    auto* const device = info<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
    const Gpu& gpu = gpu_of(device);
    const auto product = [&](const size_t* sizes) {
        return sizes == nullptr ? 1 : std::accumulate(sizes, sizes + dimensions, std::size_t{1}, std::multiplies{});
    };
    if (product(local) > gpu.number("items"))
        return CL_INVALID_WORK_GROUP_SIZE;
    cl_ulong local_bytes = 0;
    clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes, &local_bytes, nullptr);
    if (local_bytes > gpu.number("local"))
        return CL_OUT_OF_RESOURCES;

    if (!state().folder.empty()) {
        const auto arguments = info<cl_uint>(clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS);
        auto* const program = info<cl_program>(clGetKernelInfo, kernel, CL_KERNEL_PROGRAM);
        const std::lock_guard lock(state().mutex);
        std::size_t given_bytes = 0;
        for (cl_uint index = 0; index < arguments; ++index)
            given_bytes += state().given_local_bytes[kernel][index];
        log("launch", state().program_numbers[program], name_of(kernel), product(local),
            product(global) / product(local), given_bytes);
    }
    if (gpu.number("runs") == 0)
        return clEnqueueMarkerWithWaitList(queue, waits, wait_list, event);
    return next_function(clEnqueueNDRangeKernel, __func__)(queue, kernel, dimensions, offset, global, local, waits,
                                                           wait_list, event);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
