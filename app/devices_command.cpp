#include "app/command.hpp"
#include "app/console.hpp"
#include "pipeline/core/number.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

void list() {
    const std::vector<DeviceDescription> devices = list_devices();
    const bool has_gpu = !devices.empty() && devices.front().is_gpu;
    constexpr std::string_view default_mark = "  (default)";
    fmt::print("{:<10}FFTW on {}{}\n", "cpu", counted(available_cores(), "core"), has_gpu ? "" : default_mark);
    for (std::size_t index = 0; index < devices.size(); ++index) {
        const DeviceDescription& device = devices[index];
        fmt::print("{:<10}{}: {}, {}, {}, {} KiB local, driver {}{}\n", fmt::format("opencl:{}", index), device.name,
                   device.is_gpu ? "GPU" : "not a GPU", counted(device.compute_units, "compute unit"),
                   with_prefix(to_double(device.memory_bytes), "B", 3), device.local_bytes / 1024, device.driver,
                   has_gpu && index == 0 ? default_mark : "");
    }
    if (const std::string advice = hidden_gpu_advice(); !advice.empty())
        print_message(advice);
}

} // namespace

Command devices_command() {
    return {"devices", "List what --device can name", "ozma devices", {}, list};
}

} // namespace ozma
