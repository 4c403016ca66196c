#pragma once

#include "pipeline/cadence/cadence.hpp"

namespace ozma {

/// A page that shows the best events in all scans, side by side, and the strongest of what was rejected. Where there is
/// no picture from a recording, it makes do with the result's overview. `open` may add to `warnings`. Throws
/// InputError.
std::string cadence_report(std::span<const Scan> scans, const Events& events, const std::vector<std::string>& warnings,
                           std::size_t pictures, const ScanOpener& open);

} // namespace ozma
