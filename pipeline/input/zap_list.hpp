#pragma once

#include <filesystem>
#include <vector>

namespace ozma {

/// The ranges of frequency, in Hz, of a list of periodic interference such as PRESTO's .zaplist and .birds. A line has
/// a frequency and a width, and may go on with a number of harmonics and a 1 if the width grows with them. Throws
/// InputError.
std::vector<std::pair<double, double>> read_zap_list(const std::filesystem::path& path);

} // namespace ozma
