#pragma once

#include <functional>
#include <string>

namespace ozma {

/// Hears from a running search, one call at a time.
struct Observer {
    std::function<void(const std::string&)> notice = [](const std::string&) {};
    std::function<void(const std::string&)> warning = [](const std::string&) {};
    /// The share of the work that is done. It goes back to 0 if the search starts again.
    std::function<void(double)> progress = [](double) {};
};

} // namespace ozma
