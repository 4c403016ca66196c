#pragma once

#include "pipeline/storage/state.hpp"
#include "pipeline/stream/part.hpp"

#include <fmt/core.h>

namespace ozma {

inline constexpr std::size_t most_units = 1'000'000;

/// Which unit of which job something belongs to.
struct UnitLabel {
    std::uint32_t job_id = 0; ///< changes with the job's settings, its recording and the number of units
    Part part{.is_unit = true};

    [[nodiscard]] std::string name() const { return fmt::format("unit-{:04}", part.index); }
    [[nodiscard]] std::string description() const {
        return fmt::format("{} of {}, of job {:08x}", name(), part.count, job_id);
    }
    [[nodiscard]] bool is_of_job(const UnitLabel& other) const {
        return job_id == other.job_id && part.count == other.part.count;
    }
    bool operator==(const UnitLabel& other) const { return is_of_job(other) && part.index == other.part.index; }
};

/// `stored` is a State or an Archive.
template <typename Stored>
void store(Stored& stored, UnitLabel& label) {
    stored("job_id", label.job_id)("index", label.part.index)("units", label.part.count);
    require_valid(label.part.index < label.part.count && label.part.count <= most_units);
}

/// What a unit's results.h5 holds besides a result: all that merging needs.
struct StoredUnit {
    UnitLabel label;
    std::function<void(State&)> store_state;
};

} // namespace ozma
