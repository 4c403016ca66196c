#pragma once

#include "pipeline/compute/execution.hpp"
#include "pipeline/core/by_type.hpp"
#include "pipeline/stream/selection.hpp"
#include "pipeline/stream/window.hpp"

namespace ozma {

struct SearchSettings {
    std::vector<std::string> searches{"peaks"};
    std::optional<std::size_t> fft_size{}; ///< if empty, the default or the largest that the recording fills
    Window window = Window::none;
    double false_alarms = 0.01; ///< candidates that pure noise may give in the whole job
    std::size_t max_candidates = 100000;
    ByType own{}; ///< each search's own settings
    Selection selection{};
    ExecutionOptions execution{};

    [[nodiscard]] bool has(std::string_view search) const { return std::ranges::count(searches, search) > 0; }
};

} // namespace ozma
