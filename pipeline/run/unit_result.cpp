#include "pipeline/run/unit_result.hpp"

#include "pipeline/storage/stored_recording.hpp"

namespace ozma {
namespace {

constexpr ArchiveKind findings_kind{"findings", 2};

UnitResult::Head read_head(Archive& reader, const UnitLabel& label) {
    UnitResult::Head head;
    reader(head.label, head.unit_yaml, head.info);
    require_valid(head.label == label);
    return head;
}

} // namespace

UnitResult UnitResult::of(Head head, JobFindings& findings) {
    UnitResult result{{head.label, {}}};
    ArchiveWriter writer(findings_kind, [&](std::span<const std::byte> bytes) {
        result.archive.insert(result.archive.end(), bytes.begin(), bytes.end());
    });
    writer(head.label, head.unit_yaml, head.info, findings);
    writer.finish();
    return result;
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

UnitResult UnitResult::in(const ResultsReader& file) {
    return {{label_in(file).value(), file.values<std::byte>("unit/findings")}};
}

UnitResult::Head UnitResult::head() const {
    ArchiveReader reader(findings_kind, archive);
    return read_head(reader, label);
}

void UnitResult::merge_into(JobFindings& all, const SearchPlan& plan) const {
    ArchiveReader reader(findings_kind, archive);
    read_head(reader, label);
    JobFindings own = plan.no_findings();
    reader(own);
    plan.merge(all, own, label.part);
}

SearchResult UnitResult::alone(const SearchPlan& plan, const ExecutionOptions& execution,
                               const Observer& observer) const {
    JobFindings findings = plan.no_findings();
    merge_into(findings, plan);
    try {
        return plan.conclude(std::move(findings), execution, observer);
    } catch (const std::bad_alloc&) {
        throw;
    } catch (const std::exception& error) { // numbers that no search gives
        throw InputError(fmt::format("is damaged: {:.200}", error.what()));
    }
}

} // namespace ozma
