#pragma once

#include "pipeline/search/drift/candidates.hpp"
#include "pipeline/search/drift/loader.hpp"
#include "pipeline/search/drift/picker.hpp"
#include "pipeline/search/drift/resources.hpp"
#include "pipeline/search/drift/work_range.hpp"
#include "pipeline/search/pass.hpp"

namespace ozma::drift {

/// Moves a window up the band, through one segment at a time. It can save a checkpoint after each window.
class Sweeper {
public:
    /// Keeps references to its arguments.
    Sweeper(const Loader::Parts& parts, const Resources& resources, Work& work);

    /// Does what the findings lack of the part's work.
    void run();

private:
    void search(const WorkRange& share);
    [[nodiscard]] Column pick(const WorkRange& share, const Coverage& coverage, Columns window);
    void digest_cells(std::size_t segment, Columns columns);
    void report(const WorkRange& share, double read, Column searched) const;

    const TrackPlan& plan_;
    PowerWindow& power_window_;
    Work& work_;
    DriftFindings& findings_;
    Loader loader_;
    CandidateList candidates_;
    Column capacity_;
    std::size_t threads_;
    std::vector<Column> borders_;
    double all_columns_ = 0;  // that the part owns
    double columns_done_ = 0; // before the share that is under way
};

} // namespace ozma::drift
