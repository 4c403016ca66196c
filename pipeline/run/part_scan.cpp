#include "pipeline/run/part_scan.hpp"

#include "fft/device.hpp"
#include "pipeline/run/unit_packing.hpp"

#include <fmt/core.h>
#include <numeric>
#include <utility>

namespace ozma {
namespace {

// A change of version leaves the group unread, which only costs the segment's work.
std::string segment_group(const SearchModule& module) {
    return fmt::format("{}_segment_{}", module.name, module.state_version);
}

} // namespace

void announce(const Search& search, const Observer& observer) {
    std::ranges::for_each(search.notices(), observer.notice);
    std::ranges::for_each(search.warnings(), observer.warning);
}

PartScan::PartScan(const SearchPlan& plan, Part part, const ExecutionOptions& execution, JobFindings& findings,
                   Checkpoint* checkpoint, const Observer& observer)
    : plan_(plan), part_(part), execution_(execution), findings_(findings), checkpoint_(checkpoint),
      observer_(observer), tiles_(plan.tiles_of(part)), forecast_(observer) {}

std::unique_ptr<PartScan::Pass> PartScan::make_pass(const Members& members, const Backend& backend,
                                                    const MakeConsumer& make) {
    auto pass = std::make_unique<Pass>(Pass{members, std::vector<double>(members.size())});
    std::vector<Consumer*> consumers;
    bool uses_device = false;
    for (std::size_t index = 0; index < members.size(); ++index) {
        const Search& search = *members[index]->search;
        uses_device = uses_device || search.outline().uses_device;
        Work work{search.outline().uses_device ? backend : Backend{},
                  execution_,
                  part_,
                  tiles_,
                  findings_,
                  packed_data_of(plan_, *members[index])};
        work.progress = [this, &own = *pass, index](double fraction) {
            own.fractions[index] = fraction;
            report(own);
        };
        if (checkpoint_ != nullptr) {
            work.is_checkpoint_due = [this] { return checkpoint_->is_due(); };
            work.save_checkpoint = [this, &own = *pass] { save(own); };
            work.resume_segment = [this,
                                   group = segment_group(members[index]->module)](const Checkpoint::Transfer& load) {
                if (State* const state = checkpoint_->group(group))
                    load(*state);
            };
        }
        consumers.push_back(
            pass->consumers.emplace_back(make ? make(*members[index], work) : search.make_consumer(work)).get());
    }
    // The accumulator takes its tiles in any order, so another consumer leads.
    if (members.front() == plan_.members().data())
        std::rotate(consumers.begin(), consumers.begin() + 1, consumers.end());
    const StreamPlan& stream = plan_.stream();
    // Values of a few bits have the scatter that their digitiser gave them, and a search for pulses measures its own.
    const bool evens_scatter = stream.noise && stream.recording.info.bits() >= 8 &&
                               !std::ranges::all_of(modules_of(stream.settings), &SearchModule::seeks_only_transients);
    pass->driver = std::make_unique<Driver>(Driver::Input{stream.recording, stream.tiling, stream.noise, evens_scatter},
                                            consumers, uses_device ? backend : Backend{}, execution_);
    return pass;
}

// All are planned before any starts, and a refusal names the largest need.
std::vector<std::unique_ptr<PartScan::Pass>> PartScan::plan_separate_passes(const Members& members,
                                                                            const Backend& backend) {
    std::vector<Members> groups;
    for (const SearchPlan::Member* const member : members)
        if (member->module.streams && groups.size() == 1 && groups.front() == Members{plan_.members().data()})
            groups.front().push_back(member);
        else
            groups.push_back({member});

    std::vector<std::unique_ptr<Pass>> passes;
    std::optional<MemoryError> largest;
    for (const Members& group : groups)
        try {
            passes.push_back(make_pass(group, backend));
        } catch (const MemoryError& error) {
            if (!largest || error.needed_bytes > largest->needed_bytes)
                largest = error;
            else if (!group.front()->module.streams) // the overview has no options of its own to lower
                largest = MemoryError(largest->need, error.way_to_less, largest->needed_bytes);
        }
    if (largest)
        throw MemoryError(*largest);
    return passes;
}

std::vector<std::unique_ptr<PartScan::Pass>> PartScan::plan_passes(const Backend& backend) {
    Members members;
    for (const SearchPlan::Member& member : plan_.members())
        if (!findings_.finished.contains(member.module.name))
            members.push_back(&member);
    const auto streams = [](const SearchPlan::Member* member) { return member->module.streams; };
    const Members streaming(members.begin(), std::stable_partition(members.begin(), members.end(), streams));
    std::vector<std::unique_ptr<Pass>> passes = plan_separate_passes(members, backend);
    const auto streaming_end =
        std::ranges::find_if(passes, [&](const auto& pass) { return !streams(pass->members.front()); });
    for (const std::unique_ptr<Pass>& pass : std::span(passes.begin(), streaming_end))
        pass->weight =
            streaming_end == passes.end() ? 1 : 0; // beside a search that does not stream, the others take no time
    if (streaming_end - passes.begin() < 2)
        return passes;

    // Reading once must not cost more than a quarter of the readers that have work.
    std::size_t readers = 0;
    for (const std::unique_ptr<Pass>& pass : std::span(passes.begin(), streaming_end))
        readers = std::max(readers, std::min({pass->driver->allocation().readers, tiles_.size(), execution_.cores()}));
    const bool must_share = !plan_.stream().recording.can_seek();
    try {
        std::unique_ptr<Pass> shared = make_pass(streaming, backend);
        const Allocation& allocation = shared->driver->allocation();
        if (must_share || (shared->driver->is_in_time_order() && allocation.notice.empty() &&
                           4 * allocation.readers >= 3 * readers)) {
            shared->weight = passes.front()->weight;
            passes.front() = std::move(shared);
            passes.erase(passes.begin() + 1, streaming_end);
        }
    } catch (const MemoryError&) {
        if (must_share)
            throw;
    }
    return passes;
}

bool PartScan::can_verify(const Backend& backend) const {
    return std::ranges::all_of(plan_.members(), [&](const SearchPlan::Member& member) {
        const Search::Outline outline = member.search->outline();
        return outline.uses_device && backend.device ? outline.verified_on_device : outline.verified_on_host;
    });
}

void PartScan::note_backend(const Backend& backend) {
    add_once(findings_.devices, {backend.name});
    findings_.verified = findings_.verified && execution_.verify && can_verify(backend);
}

void PartScan::forecast_time(const Backend& backend) {
    const bool has_gpu = backend.device && backend.device->is_gpu() && !execution_.verify;
    const std::size_t cores = std::min(execution_.cores(), available_cores());
    std::vector<double> seconds;
    for (const SearchPlan::Member& member : plan_.members())
        seconds.push_back(
            Forecast::core_seconds(member.search->host_steps(has_gpu && member.search->outline().uses_device)) /
            to_double(cores * part_.count));
    const Search& longest =
        *plan_.members()[static_cast<std::size_t>(std::ranges::max_element(seconds) - seconds.begin())].search;
    forecast_.expect(std::reduce(seconds.begin(), seconds.end()) - findings_.elapsed_s,
                     longest.outline().way_to_less_time);
}

// The accumulator merely keeps pace with a search that shares its pass, so its own progress then does not count.
void PartScan::report(const Pass& pass) {
    if (pass.weight == 0)
        return;
    const bool shares_with_accumulator = pass.members.size() > 1 && pass.members.front() == plan_.members().data();
    const std::span fractions = std::span(pass.fractions).subspan(shares_with_accumulator ? 1 : 0);
    const double fraction = std::reduce(fractions.begin(), fractions.end()) / to_double(fractions.size());
    forecast_.follow(fraction, pass.members.back()->search->outline().way_to_less_time);
    observer_.progress((weight_done_ + fraction) / weight_in_all_);
}

void PartScan::count_time() {
    const auto now = std::chrono::steady_clock::now();
    findings_.elapsed_s += std::chrono::duration<double>(now - std::exchange(counted_to_, now)).count();
}

void PartScan::save(const Pass& pass) {
    count_time();
    checkpoint_->save([&](State& state) {
        plan_.store(state, findings_);
        for (std::size_t index = 0; index < pass.members.size(); ++index) {
            const std::string name = segment_group(pass.members[index]->module);
            if (pass.consumers[index]->store_segment(state.group(name)); state.group(name).is_empty())
                state.drop_group(name);
        }
    });
}

// The time that a device takes to get ready does not count as the search's.
void PartScan::run_pass(Pass& pass) {
    pass.driver->run(observer_, [&] {
        counted_to_ = std::chrono::steady_clock::now();
        report(pass);
    });
    count_time();
}

void PartScan::run(const Backend& backend) {
    std::vector<std::unique_ptr<Pass>> passes = plan_passes(backend);
    if (passes.empty())
        return;
    // The next checkpoint holds only its own pass's segments, so a pass that has one to go on from goes first.
    std::stable_partition(passes.begin(), passes.end(), [&](const std::unique_ptr<Pass>& pass) {
        return std::ranges::any_of(pass->members, [&](const SearchPlan::Member* member) {
            return checkpoint_ != nullptr && checkpoint_->group(segment_group(member->module)) != nullptr;
        });
    });
    forecast_time(backend);
    note_backend(backend);
    if (execution_.verify && !can_verify(backend))
        observer_.notice(
            "on the CPU there is nothing to verify but the FFT of voltages, so the result is not marked as verified");
    weight_in_all_ = 0;
    for (const std::unique_ptr<Pass>& pass : passes)
        weight_in_all_ += pass->weight;
    for (std::unique_ptr<Pass>& pass : passes) {
        for (const SearchPlan::Member* const member : pass->members)
            announce(*member->search, observer_);
        run_pass(*pass);
        for (const SearchPlan::Member* const member : pass->members)
            findings_.finished.insert(member->module.name);
        weight_done_ += pass->weight;
        pass.reset(); // the next pass counts on its memory
    }
    add_once(findings_.warnings, plan_.stream().recording.warnings_from_reading());
}

void PartScan::run_once(const Members& members, const Backend& backend, const MakeConsumer& make) {
    run_pass(*make_pass(members, backend, make));
    note_backend(backend);
}

void PartScan::refine(const Backend& backend) {
    for (const SearchPlan::Member& member : plan_.members())
        if (member.search->needs_refinement(findings_))
            run_once({&member}, backend,
                     [](const SearchPlan::Member& own, const Work& work) { return own.search->make_refiner(work); });
}

} // namespace ozma
