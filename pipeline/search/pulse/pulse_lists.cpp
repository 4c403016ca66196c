#include "pipeline/output/hdf5.hpp"
#include "pipeline/output/results_reader.hpp"
#include "pipeline/search/pulse/outputs.hpp"

#include <fmt/core.h>

#include <cmath>

namespace ozma::pulse {
namespace {

// `line` takes a pulse, the sample that its centre is in, and its width in samples.
template <typename Line>
std::string list_pulses(const SearchResult& result, Line line) {
    std::vector<Candidate> pulses;
    // MultiBeam's pulses have no DM.
    std::ranges::copy_if(result.candidates, std::back_inserter(pulses),
                         [](const Candidate& candidate) { return candidate.kind == Kind::pulse && candidate.dm; });
    std::ranges::stable_sort(pulses, {}, &Candidate::time_s);
    const double rate_hz = result.axes.recording().sample_rate_hz;
    std::string text;
    for (const Candidate& pulse : pulses)
        text += line(pulse, static_cast<long long>(std::max(pulse.time_s * rate_hz, 0.0)),
                     std::llround(*pulse.width_s * rate_hz));
    return text;
}

// Heimdall's .cand.
std::string heimdall_list(const SearchResult& result) {
    return list_pulses(result, [](const Candidate& pulse, long long sample, long long width) {
        const long long first = std::max(sample - width / 2, 0LL);
        return fmt::format("{:.6g}\t{}\t{:.12g}\t{}\t{}\t{:.8g}\t{}\t{}\t{}\n", pulse.sigma, sample, pulse.time_s,
                           std::lround(std::log2(width)), pulse.dm_trial, *pulse.dm, pulse.members, first,
                           first + width - 1);
    });
}

// PRESTO's .singlepulse.
std::string presto_list(const SearchResult& result) {
    return "# DM      Sigma      Time (s)     Sample    Downfact\n" +
           list_pulses(result, [](const Candidate& pulse, long long sample, long long width) {
               return fmt::format("{:7.2f} {:7.2f} {:13.6f} {:10}     {:3}\n", *pulse.dm, pulse.sigma, pulse.time_s,
                                  sample, width);
           });
}

// Whether Ozma wrote this list. The formats have no room for a signature, so the results.h5 beside the file decides.
bool is_own_list(const std::filesystem::path& file) {
    const std::filesystem::path results = ResultsReader::file_at(file.parent_path());
    return has_group(results, "pulse") && !has_group(results, "unit");
}

} // namespace

std::vector<ExtraFile> pulse_list_files() {
    return {{"candidates.cand", heimdall_list, is_own_list}, {"candidates.singlepulse", presto_list, is_own_list}};
}

} // namespace ozma::pulse
