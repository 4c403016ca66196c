#include "pipeline/stages/noise/data_share.hpp"

#include "pipeline/storage/state.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

namespace ozma {

void DataShare::add(double amount, double weight) {
    all += amount;
    (weight > 0 ? lowered : dead) += amount * (1 - std::clamp(weight, 0.0, 1.0));
}

DataShare& DataShare::operator+=(const DataShare& other) {
    return *this = {all + other.all, dead + other.dead, masked + other.masked, lowered + other.lowered};
}

double DataShare::searched() const {
    return all > 0 ? std::clamp(1 - (dead + masked + lowered) / all, 0.0, 1.0) : 0;
}

std::string DataShare::losses() const {
    std::vector<std::string> parts;
    for (const auto& [amount, name] : {std::pair(dead, "dead"), {masked, "masked"}, {lowered, "down-weighted"}})
        if (const double percent = all > 0 ? 100 * amount / all : 0; percent >= 0.05)
            parts.push_back(fmt::format("{:.{}f}% {}", percent, percent < 9.95 ? 1 : 0, name));
    std::string text;
    for (std::size_t i = 0; i < parts.size(); ++i)
        text += (i == 0 ? "" : i + 1 < parts.size() ? ", " : " and ") + parts[i];
    return text;
}

std::optional<std::string> DataShare::warning(std::string_view search) const {
    constexpr double large_share = 0.1;
    if (all <= 0 || 1 - searched() < large_share)
        return std::nullopt;
    return fmt::format("the {} search covered only {:.0f}% of the data: {}", search, 100 * searched(), losses());
}

void DataShare::store(State& state) {
    state("all", all)("dead", dead)("masked", masked)("lowered", lowered);
}

} // namespace ozma
