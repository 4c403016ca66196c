#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ozma {

inline constexpr double default_segment_s = 60;
inline constexpr double default_save_sigma = 10;
inline constexpr std::uint64_t default_save_bytes = 1'000'000'000;

/// What only `ozma watch` is told.
struct WatchSettings {
    std::optional<double> gain_db{};
    std::optional<double> ppm{};
    std::optional<double> segment_s{}; ///< in which lines and tracks are sought
    std::optional<double> save_sigma{};
    std::optional<std::uint64_t> save_bytes{};
    std::optional<std::string> on_candidate{};
    bool json = false;
};

} // namespace ozma
