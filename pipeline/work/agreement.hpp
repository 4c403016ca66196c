// Whether two results of one job differ by more than rounding explains. docs/units.md gives the rules.
#pragma once

#include "pipeline/output/results_reader.hpp"
#include "pipeline/search/result.hpp"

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
    std::string start_time;
    std::vector<double> first_frequencies_hz;
    std::vector<double> bin_steps_hz;
    std::vector<double> valid_spectra;
    std::vector<float> mean_spectrum;
    std::vector<float> waterfall;
    std::optional<Digest> drift_digest;
    std::optional<Digest> pulse_digest;
};

struct Agreement {
    std::size_t matched = 0;
    std::size_t close_calls = 0; ///< candidates at a threshold, or at either of two equally good trials
    double worst_power = 0;      ///< the largest relative difference between matches
    std::vector<std::string> differences;
};

/// The lines call the two by their `names`. Up to `excused` more candidates may lack a match.
Agreement agreement_of(const Comparable& a, const Comparable& b, const std::array<std::string, 2>& names,
                       std::size_t excused = 0);

} // namespace ozma
