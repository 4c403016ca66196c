// Measures a periodic source across the trials: its DM and that DM's error, and whether it is dispersed at all.
#pragma once

#include "pipeline/stages/fold/dm_fit.hpp"
#include "pipeline/stages/fold/sources.hpp"
#include "pipeline/stages/fold/timing.hpp"

namespace ozma::dispersed {

/// Whether a DM is too low to be told from 0, in a search whose highest can be. `bin` is the series', in samples.
bool is_near_dm_0(const DmPlan& plan, const Periodic& source, double bin);

/// How a source that was fitted at one trial shows at others.
struct DmResponse {
    Timing timing; ///< in samples
    double snr = 0;
    std::function<double(std::size_t trial)> sum_at; ///< of the timing's template. Threads call it at once
    std::function<double(std::size_t trial)> snr_at;
};

/// A `trial` is an index into its list.
class DmSearch {
public:
    /// `trials` are by rising DM. Keeps references to the plan and the tables.
    DmSearch(const DmPlan& plan, const DedispersionTables& tables, std::vector<OctaveTrial> trials, std::size_t threads)
        : plan_(plan), tables_(tables), trials_(std::move(trials)), threads_(threads) {}

    [[nodiscard]] bool has_dms() const { return trials_.size() > 1 && plan_.band.sweep > 0; }
    [[nodiscard]] std::size_t nearest(double dm) const;
    /// The template's sums at seven trials around the best one, which `trial` becomes. It needs has_dms().
    std::vector<TrialSum> climb(std::size_t& trial, const DmResponse& response) const;
    /// Sets the source's DM and its error from those sums, and says whether it is undispersed.
    void conclude(Periodic& source, std::span<const TrialSum> sums, const DmResponse& response) const;

private:
    [[nodiscard]] double dm_of(std::size_t trial) const { return plan_.dm_of(trials_[trial]); }
    [[nodiscard]] double bin_near(double dm) const;
    [[nodiscard]] TrialSmear smear_at(std::size_t trial) const;
    void set_dm(Periodic& source, std::span<const TrialSum> sums, const DmResponse& response) const;
    [[nodiscard]] bool ignores_dm(const Periodic& source, const DmResponse& response) const;

    const DmPlan& plan_;
    const DedispersionTables& tables_;
    std::vector<OctaveTrial> trials_;
    std::size_t threads_;
};

} // namespace ozma::dispersed
