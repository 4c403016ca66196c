// What packed units carry. Usually that is their own samples. But a search may do the first part of its work once, when
// the job is split, and give each unit its share of the outcome. If no search then needs samples, the overview is made
// then too. The findings of all that go with the first unit, so the units' findings still add up to the whole job's.
#pragma once

#include "pipeline/run/packed_samples.hpp"
#include "pipeline/run/search_plan.hpp"

namespace ozma {

/// Whether any search of the job has data of its own for packed units.
bool has_unit_data(const SearchPlan& plan);

class UnitPacker {
public:
    /// Reads the whole recording if the job has_unit_data(). Keeps a reference to the plan.
    UnitPacker(const SearchPlan& plan, std::size_t units, const ExecutionOptions& execution, const Observer& observer);

    /// Whether the unit gets neither samples nor data.
    [[nodiscard]] bool is_idle(Part part) const;
    /// Writes a unit's file, and returns the checksum. The noise of stored spectra must have been measured.
    [[nodiscard]] std::uint32_t pack(const UnitLabel& label, ArchiveWriter::Sink sink) const;

private:
    [[nodiscard]] Extents extents_of(Part part) const;

    const SearchPlan& plan_;
    std::optional<Preparation> first_;
    std::optional<Preparation> others_;
};

/// The findings that work on the plan's recording starts from: none, unless it is a unit that carries some. Throws
/// InputError.
JobFindings first_findings(const SearchPlan& plan);

/// The data that the plan's recording carries for one of its searches, if any.
std::optional<PackedData> packed_data_of(const SearchPlan& plan, const SearchPlan::Member& member);

} // namespace ozma
