#include "pipeline/run/unit_packing.hpp"

#include "pipeline/run/part_scan.hpp"
#include "pipeline/search/spectrum_accumulator.hpp"
#include "pipeline/storage/state_image.hpp"

namespace ozma {
namespace {

using Member = SearchPlan::Member;

bool has_data(const Member& member) {
    return member.search->packing() != Search::Packing::samples;
}

// The first member is then the overview.
bool needs_no_samples(const SearchPlan& plan) {
    return has_unit_data(plan) && !plan.members().front().module.makes_mean_spectrum &&
           std::ranges::all_of(plan.members().subspan(1),
                               [](const Member& member) { return member.search->packing() == Search::Packing::data; });
}

// Only what a split can have found, since a worker goes on from these findings as from its own.
void store_prepared(State& state, const SearchPlan& plan, JobFindings& findings) {
    state("verified", findings.verified);
    if (needs_no_samples(plan)) {
        store(state.group("spectra"), findings.spectra);
        findings.finished.insert(plan.members().front().module.name);
    }
    for (const Member& member : plan.members())
        if (has_data(member)) {
            State& own = state.group(member.module.name);
            unsigned version = member.module.state_version;
            if (own("version", version); version > member.module.state_version)
                throw InputError("is from a later Ozma; upgrade to run it");
            member.search->store(own, findings, version);
        }
}

std::vector<std::byte> prepared_image(const SearchPlan& plan, JobFindings findings) {
    State state;
    store_prepared(state, plan, findings);
    return state_image(state);
}

} // namespace

bool has_unit_data(const SearchPlan& plan) {
    return std::ranges::any_of(plan.members(), has_data);
}

UnitPacker::UnitPacker(const SearchPlan& plan, std::size_t units, const ExecutionOptions& execution,
                       const Observer& observer)
    : plan_(plan) {
    if (!has_unit_data(plan))
        return;
    PartScan::Members members;
    for (const Member& member : plan.members())
        if (has_data(member) || needs_no_samples(plan))
            members.push_back(&member);
    JobFindings findings = plan.no_findings();
    std::vector<std::shared_ptr<UnitData>> data;
    const auto make = [&](const Member& member, const Work& work) {
        if (!has_data(member))
            return member.search->make_consumer(work);
        Search::Packer packer = member.search->make_packer(work, units);
        data.push_back(std::move(packer.data));
        return std::move(packer.consumer);
    };
    run_on_device(
        execution, observer,
        [&](const Backend& backend) {
            PartScan(plan, {}, execution, findings, nullptr, observer).run_once(members, backend, make);
        },
        [&](const std::string& /*device*/, const std::string& /*warning*/) {
            findings = plan.no_findings();
            data.clear();
        });
    first_ = {prepared_image(plan, std::move(findings)), data};
    others_ = {prepared_image(plan, plan.no_findings()), data};
}

Extents UnitPacker::extents_of(Part part) const {
    if (!first_)
        return plan_.extents_of(part);
    Extents extents(plan_.stream().recording.info);
    if (needs_no_samples(plan_))
        return extents;
    for (const std::uint64_t tile : plan_.tiles_of(part))
        plan_.stream().add_extent(tile, extents);
    for (const Member& member : plan_.members())
        member.search->add_extents_beside_data(part, extents);
    return extents;
}

bool UnitPacker::is_idle(Part part) const {
    const auto has_some = [&](const std::shared_ptr<UnitData>& data) { return data->bytes(part.index) > 0; };
    return extents_of(part).bytes() == 0 && !(first_ && std::ranges::any_of(first_->data, has_some));
}

std::uint32_t UnitPacker::pack(const UnitLabel& label, ArchiveWriter::Sink sink) const {
    const std::optional<Preparation>& own = label.part.index == 0 ? first_ : others_;
    return pack_samples(plan_.stream().recording, extents_of(label.part), label, std::move(sink),
                        own ? &*own : nullptr);
}

JobFindings first_findings(const SearchPlan& plan) {
    const Recording& recording = plan.stream().recording;
    JobFindings findings = plan.no_findings();
    if (const PackedPreparation* const preparation = preparation_in(recording))
        with_file_context(recording.info.name, [&] {
            require_valid(std::ssize(preparation->data) == std::ranges::count_if(plan.members(), has_data));
            store_prepared(*state_in(preparation->findings), plan, findings);
        });
    return findings;
}

std::optional<PackedData> packed_data_of(const SearchPlan& plan, const Member& member) {
    const PackedPreparation* const preparation = preparation_in(plan.stream().recording);
    if (preparation == nullptr || !has_data(member))
        return std::nullopt;
    return preparation->data.at(static_cast<std::size_t>(std::count_if(plan.members().data(), &member, has_data)));
}

} // namespace ozma
