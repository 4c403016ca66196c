#pragma once

#include "pipeline/output/results_reader.hpp"
#include "pipeline/result/result.hpp"

namespace ozma {

/// What of a result is compared.
struct Comparable {
    explicit Comparable(const SearchResult& result);
    /// Throws InputError.
    explicit Comparable(const ResultsReader& file);

    std::vector<Candidate> candidates;
    std::vector<Candidate> left_out;
    bool truncated = false;
    std::map<Kind, double> threshold_sigmas;
    double track_bin_hz = 0;
    double sweep_s = 0; ///< of a pulse at DM 1; 0 if the result does not say
    std::string start_time;
    std::vector<double> first_frequencies_hz;
    std::vector<double> bin_steps_hz;
    std::vector<double> valid_spectra;
    std::vector<float> mean_spectrum;
    std::vector<float> waterfall;
    std::optional<Digest> drift_digest;
    std::optional<Digest> pulse_digest;
};

} // namespace ozma
