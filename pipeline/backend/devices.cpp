#include "pipeline/backend/devices.hpp"

#include "fft/device.hpp"
#include "pipeline/backend/fftw_backend.hpp"
#include "pipeline/backend/opencl_backend.hpp"
#include "pipeline/backend/opencl_errors.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <thread>

namespace ozma {

std::vector<DeviceDescription> list_devices() {
    std::vector<DeviceDescription> list;
    for (const cl::Device& device : fft::find_devices())
        list.push_back({.name = device.getInfo<CL_DEVICE_NAME>(),
                        .driver = device.getInfo<CL_DRIVER_VERSION>(),
                        .is_gpu = fft::is_gpu(device),
                        .compute_units = device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(),
                        .memory_bytes = device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>(),
                        .local_bytes = device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()});
    return list;
}

std::string hidden_gpu_advice() {
    return std::ranges::any_of(fft::find_devices(), fft::is_gpu) ? std::string() : fft::unregistered_driver_advice();
}

std::shared_ptr<fft::Device> open_device(const DeviceChoice& choice) {
    if (choice.kind == DeviceChoice::Kind::cpu)
        return nullptr;
    return with_device_errors([&]() -> std::shared_ptr<fft::Device> {
        const std::vector<cl::Device> devices = fft::find_devices();
        if (choice.kind != DeviceChoice::Kind::opencl && (devices.empty() || !fft::is_gpu(devices.front())))
            return nullptr;
        if (devices.empty())
            throw InputError("there is no OpenCL device; install your GPU's OpenCL driver, or use --device cpu");
        const std::size_t index = choice.index.value_or(0);
        if (index >= devices.size())
            throw InputError(fmt::format("there is no device opencl:{}; 'ozma devices' lists those there are", index));
        return std::make_shared<fft::Device>(
            devices[index], fft::DeviceOptions{.tuning = choice.portable ? fft::Tuning::portable : fft::Tuning::best});
    });
}

std::shared_ptr<fft::Device> open_opencl_device(DeviceChoice choice, std::string_view purpose) {
    if (choice.kind == DeviceChoice::Kind::cpu)
        throw InputError(std::string(purpose) + "; 'ozma devices' lists them");
    choice.kind = DeviceChoice::Kind::opencl;
    return open_device(choice);
}

std::unique_ptr<Backend> open_backend(const DeviceChoice& choice) {
    const std::shared_ptr<fft::Device> device = open_device(choice);
    return device ? make_opencl_backend(device) : make_fftw_backend();
}

std::size_t available_cores() {
    cpu_set_t allowed{};
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return static_cast<std::size_t>(CPU_COUNT(&allowed));
    return std::max(1U, std::thread::hardware_concurrency());
}

} // namespace ozma
