#include "fft/card.hpp"

#include <array>
#include <cstdio>
#include <fstream>

namespace ozma::fft {
namespace {

// Queries that Khronos's headers lack, or that only their later versions have.
constexpr cl_device_info pci_bus_info_khr = 0x410F;
constexpr cl_device_info pci_bus_nv = 0x4008;
constexpr cl_device_info pci_slot_nv = 0x4009;
constexpr cl_device_info pci_domain_nv = 0x400A;

// The answer to an extension's query, which stays 0 if the driver does not know it.
template <typename Value>
Value optional_info(const cl::Device& device, cl_device_info name) {
    Value value{};
    clGetDeviceInfo(device(), name, sizeof value, &value, nullptr);
    return value;
}

std::string address_text(unsigned domain, unsigned bus, unsigned slot, unsigned function) {
    std::array<char, 40> text{};
    std::snprintf(text.data(), text.size(), "%04x:%02x:%02x.%x", domain, bus, slot, function);
    return text.data();
}

} // namespace

std::string pci_address(const cl::Device& device) {
    if (has_extension(device, "cl_khr_pci_bus_info")) {
        const auto [domain, bus, slot, function] = optional_info<std::array<cl_uint, 4>>(device, pci_bus_info_khr);
        return address_text(domain, bus, slot, function);
    }
    if (has_extension(device, "cl_nv_device_attribute_query")) {
        const auto slot = optional_info<cl_uint>(device, pci_slot_nv);
        return address_text(optional_info<cl_uint>(device, pci_domain_nv), optional_info<cl_uint>(device, pci_bus_nv),
                            slot >> 3, slot & 7);
    }
    if (has_extension(device, "cl_amd_device_attribute_query")) {
        // Its first word is 1 for PCI Express, and its last three bytes are the address.
        const auto topology = optional_info<std::array<cl_uchar, 24>>(device, CL_DEVICE_TOPOLOGY_AMD);
        if (topology[0] == 1)
            return address_text(0, topology[21], topology[22], topology[23]);
    }
    return {};
}

// One driver may split a card into several devices, and those are not the same.
bool is_same_card(const cl::Device& a, const cl::Device& b) {
    const std::string address = pci_address(a);
    return a() == b() || (!address.empty() && address == pci_address(b) && platform_of(a)() != platform_of(b)());
}

bool is_from_maker(const cl::Device& device) {
    const std::string vendor = platform_of(device).getInfo<CL_PLATFORM_VENDOR>();
    return !vendor.starts_with("Mesa") && vendor.find("pocl") == std::string::npos;
}

bool drives_display(const cl::Device& device) {
    if (has_extension(device, "cl_nv_device_attribute_query") &&
        optional_info<cl_bool>(device, CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV) != CL_FALSE)
        return true;
    return (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_GPU) != 0 && has_enabled_connector(pci_address(device));
}

// A connector's entry links to DEVICES/ADDRESS/drm/CARD/CONNECTOR.
bool has_enabled_connector(const std::string& address, const std::filesystem::path& folder) {
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
        std::string state;
        std::ifstream(entry.path() / "enabled") >> state;
        if (state == "enabled" && std::filesystem::canonical(entry, error).string().find(address) != std::string::npos)
            return true;
    }
    return false;
}

} // namespace ozma::fft
