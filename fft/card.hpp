// The hardware behind an OpenCL device.
#pragma once

#include "fft/opencl.hpp"

#include <filesystem>
#include <string>

namespace ozma::fft {

/// Such as "0000:03:00.0"; empty if the driver does not say.
std::string pci_address(const cl::Device& device);

/// Whether they are one device, or two drivers' views of one card.
bool is_same_card(const cl::Device& a, const cl::Device& b);

/// False for Mesa's and PoCL's drivers, which serve many makers' cards.
bool is_from_maker(const cl::Device& device);

/// Whether a long launch would freeze someone's screen, or be ended by the driver.
bool drives_display(const cl::Device& device);

/// Whether Linux lists a connector in use on the card at `address`, or on any card if that is empty.
bool has_enabled_connector(const std::string& address, const std::filesystem::path& folder = "/sys/class/drm");

} // namespace ozma::fft
