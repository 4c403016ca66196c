#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace ozma {

/// Hears from a running search, one call at a time.
struct Observer {
    std::function<void(const std::string&)> notice = [](const std::string&) {};
    std::function<void(const std::string&)> warning = [](const std::string&) {};
    /// The fraction of the work that is done. It goes back to 0 if the search starts again.
    std::function<void(double)> progress = [](double) {};
    /// The bytes that the progress is a fraction of, if reading sets the pace.
    std::function<void(std::uint64_t)> total_bytes = [](std::uint64_t) {};
};

} // namespace ozma
