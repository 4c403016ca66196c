// A transform as files that need no library: OpenCL C, a table, and launch.json, which says how to run them.
#pragma once

#include "fft/layout.hpp"
#include "fft/transform.hpp"

#include <filesystem>
#include <string>

namespace ozma {

struct KernelExport {
    fft::Transform transform; ///< one stream, stored without gaps
    std::string format_name;
    fft::Layout layout;
    bool has_fma = false;
};

/// Makes `folder` if need be, and returns the description's path. Throws InputError, with nothing written, if a file
/// is in the way and not to be overwritten.
std::filesystem::path write_kernels(const KernelExport& kernels, const std::filesystem::path& folder, bool overwrite);

} // namespace ozma
