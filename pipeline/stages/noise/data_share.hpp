// The account that every search keeps of the data that it could not use in full.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ozma {

class State;

/// Amounts of data, in any one unit. Those of a job's parts add up.
struct DataShare {
    double all = 0;
    double dead = 0;    ///< missing, blank or constant
    double masked = 0;  ///< by the user or by the search
    double lowered = 0; ///< the weight that loud or noisy data lost: a spectrum of weight 0.25 counts as 0.75

    /// Counts data that are not masked. A weight of 0 is dead, and one of 1 or more is whole.
    void add(double amount, double weight);
    DataShare& operator+=(const DataShare& other);

    /// The fraction that was searched, by weight; 0 if there were no data.
    [[nodiscard]] double searched() const;
    [[nodiscard]] double masked_fraction() const { return all > 0 ? masked / all : 0; }
    /// Such as "25% dead and 3.1% down-weighted"; empty if next to nothing was lost.
    [[nodiscard]] std::string losses() const;
    /// A warning if a tenth or more was lost. `search` is a name such as "drift".
    [[nodiscard]] std::optional<std::string> warning(std::string_view search) const;

    void store(State& state);
};

} // namespace ozma
