#pragma once

#include "pipeline/output/results_reader.hpp"
#include "pipeline/result/digest.hpp"
#include "pipeline/result/result.hpp"

namespace ozma {

/// The parts of a result that `ozma compare` looks at. Each search adds its own through
/// SearchModule::read_for_comparison.
struct Comparable {
    struct WorkDigest {
        Digest digest;
        bool holds = true; ///< two digests are not compared if this is false for both
    };

    /// Throws InputError.
    explicit Comparable(const ResultsReader& file);
    explicit Comparable(const SearchResult& result);

    /// Adds what add_digest() wrote into a group. `name` says what it is a digest of.
    void read_digest(const ResultsReader& file, const std::string& group, const std::string& name, bool holds = true);

    std::vector<Candidate> candidates;
    std::vector<Candidate> left_out; ///< by the user's cuts
    bool truncated = false;
    std::map<Kind, double> threshold_sigmas;
    double track_bin_hz = 0; ///< the resolution of drifting candidates
    double sweep_s = 0;      ///< of a pulse at DM 1; 0 if the result does not say
    std::string start_time;
    std::vector<double> first_frequencies_hz;
    std::vector<double> bin_steps_hz;
    std::vector<double> valid_spectra;
    std::vector<float> mean_spectrum;
    std::vector<float> waterfall;
    std::map<std::string, WorkDigest> digests;
};

} // namespace ozma
