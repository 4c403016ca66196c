#pragma once

#include "pipeline/backend/devices.hpp"
#include "pipeline/stream/window.hpp"

namespace ozma {

enum class Search : std::uint8_t { peaks };

inline constexpr std::array<Named<Search>, 1> search_names{{{"peaks", Search::peaks}}};

inline constexpr std::size_t default_fft_size = 32768;

struct SearchSettings {
    std::vector<Search> searches{Search::peaks};
    std::optional<std::size_t> fft_size{}; ///< if empty, the default or the largest that the recording fills
    Window window = Window::none;
    double false_alarms = 0.01; ///< candidates that pure noise may give in the whole job
    std::size_t max_candidates = 100000;

    // These do not change the candidates, except by rounding between devices.
    DeviceChoice device{};
    bool verify = false;
    std::optional<std::size_t> threads{};
    std::optional<std::uint64_t> memory_bytes{};
};

} // namespace ozma
