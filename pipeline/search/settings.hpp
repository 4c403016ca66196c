#pragma once

#include "pipeline/stream/machine.hpp"
#include "pipeline/stream/selection.hpp"
#include "pipeline/stream/window.hpp"

namespace ozma {

enum class Search : std::uint8_t { peaks, multibeam };

inline constexpr std::array<Named<Search>, 2> search_names{
    {{"peaks", Search::peaks}, {"multibeam", Search::multibeam}}};

struct SearchSettings {
    std::vector<Search> searches{Search::peaks};
    std::optional<std::size_t> fft_size{}; ///< if empty, the default or the largest that the recording fills
    Window window = Window::none;
    double false_alarms = 0.01; ///< candidates that pure noise may give in the whole job
    std::size_t max_candidates = 100000;
    Selection selection{};
    Machine machine{};

    [[nodiscard]] bool has(Search search) const { return std::ranges::count(searches, search) > 0; }
};

} // namespace ozma
