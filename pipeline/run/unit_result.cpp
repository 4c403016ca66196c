#include "pipeline/run/unit_result.hpp"

#include "pipeline/core/run_control.hpp"
#include "pipeline/run/release_0_1.hpp"
#include "pipeline/storage/stored_recording.hpp"

namespace ozma {
namespace {

void store_head(State& state, UnitHead& head) {
    state("label", head.label)("unit_yaml", head.unit_yaml)("recording", head.info);
}

} // namespace

StoredUnit stored_unit(UnitHead head, const SearchPlan& plan, JobFindings findings) {
    const UnitLabel label = head.label;
    return {label, [&plan, head = std::move(head), findings = std::move(findings)](State& state) mutable {
                store_head(state, head);
                plan.store(state, findings);
            }};
}

SearchResult conclude_unit(const SearchPlan& plan, const JobFindings& findings, Part part,
                           const ExecutionOptions& execution, const Observer& observer) {
    JobFindings all = plan.no_findings();
    plan.merge(all, findings, part);
    try {
        return plan.conclude(std::move(all), execution, observer);
    } catch (const std::bad_alloc&) {
        throw;
    } catch (const Stopped&) {
        throw;
    } catch (const std::exception& error) {
        throw InputError(fmt::format("is damaged: {:.200}", error.what()));
    }
}

std::optional<UnitLabel> UnitResult::label_in(const ResultsReader& file) {
    if (!file.has("unit"))
        return std::nullopt;
    const auto whole = [&](const std::string& name, double end) {
        const double value = file.number("unit", name);
        require_valid(value >= 0 && value < end);
        return static_cast<std::uint32_t>(value);
    };
    const std::uint32_t count = whole("count", most_units + 1);
    return UnitLabel{whole("job_id", 0x1p32), {whole("index", count), count, true}};
}

UnitResult::UnitResult(const ResultsReader& file)
    : state_(file.has("unit/findings") ? migrate_unit(file.values<std::byte>("unit/findings"))
                                       : file.state("unit/state")) {
    store_head(*state_, head_);
    require_valid(head_.label == label_in(file));
}

JobFindings UnitResult::read_findings(const SearchPlan& plan) {
    JobFindings findings = plan.no_findings();
    plan.store(*state_, findings);
    return findings;
}

} // namespace ozma
