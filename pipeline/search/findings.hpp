#pragma once

#include "pipeline/search/drift/findings.hpp"
#include "pipeline/search/pulse/findings.hpp"
#include "pipeline/search/survey_totals.hpp"
#include "pipeline/setiathome/progress.hpp"

namespace ozma {

/// All that a job, or a part of one, has found so far. Parts' findings add up to the whole job's, and a result follows
/// from them without the samples. pipeline/search/stored_fields.cpp says how they are stored.
struct JobFindings {
    SurveyTotals survey;
    drift::DriftFindings drift{};
    pulse::PulseFindings pulse{};
    multibeam::Progress multibeam{};

    std::size_t passes_done = 0;
    std::vector<std::string> devices{};    ///< that have worked on them
    std::optional<std::string> fallback{}; ///< the warning, if a device failed and FFTW took over
    bool verified = true;
    double elapsed_s = 0;
    std::vector<std::string> warnings{}; ///< from reading

    void transfer(Archive& archive);
};

} // namespace ozma
