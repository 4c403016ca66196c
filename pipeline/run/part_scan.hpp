#pragma once

#include "pipeline/compute/forecast.hpp"
#include "pipeline/run/driver.hpp"
#include "pipeline/run/search_plan.hpp"

namespace ozma {

/// Tells of a search's plan.
void announce(const Search& search, const Observer& observer);

/// One attempt at a part's work, on one backend. It puts the searches into passes, and keeps their progress, their
/// time and their checkpoints.
///
/// All streaming searches share one pass if the memory allows. Otherwise each has a pass of its own, and the first
/// shares that with the accumulator. A search that does not stream always has its own.
class PartScan {
public:
    using Members = std::vector<const SearchPlan::Member*>;
    using MakeConsumer = std::function<std::unique_ptr<SearchConsumer>(const SearchPlan::Member&, const Work&)>;

    /// Keeps references to its arguments. `checkpoint` may be null.
    PartScan(const SearchPlan& plan, Part part, const ExecutionOptions& execution, JobFindings& findings,
             Checkpoint* checkpoint, const Observer& observer);

    /// Throws as run() would for lack of memory or temporary space.
    void check_resources(const Backend& backend) { static_cast<void>(plan_passes(backend)); }
    /// Does what the findings lack.
    void run(const Backend& backend);
    /// Takes consumers that `make` gives through the recording, in one pass.
    void run_once(const Members& members, const Backend& backend, const MakeConsumer& make);
    /// Runs the refiners of the searches that need one.
    void refine(const Backend& backend);

private:
    // One way through the recording.
    struct Pass {
        Members members;
        std::vector<double> fractions{}; // [member]: of its work that is done
        std::unique_ptr<Driver> driver{};
        std::vector<std::unique_ptr<SearchConsumer>> consumers{}; // [member]
        double weight = 1;                                        // in the progress
    };

    std::unique_ptr<Pass> make_pass(const Members& members, const Backend& backend, const MakeConsumer& make = {});
    std::vector<std::unique_ptr<Pass>> plan_separate_passes(const Members& members, const Backend& backend);
    std::vector<std::unique_ptr<Pass>> plan_passes(const Backend& backend);
    void note_backend(const Backend& backend);
    [[nodiscard]] bool can_verify(const Backend& backend) const;
    void forecast_time(const Backend& backend);
    void run_pass(Pass& pass);
    void report(const Pass& pass);
    void save(const Pass& pass);
    void count_time();

    const SearchPlan& plan_;
    Part part_;
    const ExecutionOptions& execution_;
    JobFindings& findings_;
    Checkpoint* checkpoint_;
    const Observer& observer_;
    std::vector<std::uint64_t> tiles_;
    Forecast forecast_;
    double weight_done_ = 0;
    double weight_in_all_ = 1;
    std::chrono::steady_clock::time_point counted_to_;
};

} // namespace ozma
