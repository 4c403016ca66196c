// Measuring what the panels of a picture show.
#pragma once

#include "pipeline/result/picture.hpp"
#include "tests/support/catch.hpp"

#include <functional>

namespace ozma::test {

inline const Panel& panel_in(const Picture& picture, const std::string& title) {
    const auto found = std::ranges::find(picture.panels, title, &Panel::title);
    REQUIRE(found != picture.panels.end());
    return *found;
}

struct Top {
    double x = 0;
    double y = 0;
    double value = 0;
};

inline Top top_of(const Panel& panel, std::optional<std::size_t> row = {}) {
    Top top{0, 0, -1e300};
    for (std::size_t i = 0; i < panel.values.size(); ++i)
        if (const std::size_t own = i / panel.x.cells; own == row.value_or(own) && panel.values[i] > top.value)
            top = {panel.x.middle(i % panel.x.cells), panel.y ? panel.y->middle(own) : 0, panel.values[i]};
    return top;
}

// The share of an image's rows whose highest value is within `cells` of where it should be.
inline double share_on(const Panel& panel, const std::function<double(double)>& x_at, double cells) {
    double right = 0;
    for (std::size_t row = 0; row < panel.y.value().cells; ++row)
        right += std::abs(top_of(panel, row).x - x_at(panel.y->middle(row))) <= cells * panel.x.step ? 1 : 0;
    return right / to_double(panel.y->cells);
}

inline double at_zero(double /*y*/) {
    return 0;
}

} // namespace ozma::test
