#include "pipeline/search/pulse/outputs.hpp"

#include "pipeline/core/dispersion.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/output/comparable.hpp"
#include "pipeline/output/digits.hpp"
#include "pipeline/output/hdf5.hpp"
#include "pipeline/output/report/facts.hpp"
#include "pipeline/output/report/share.hpp"
#include "pipeline/output/results_reader.hpp"
#include "pipeline/output/stored_pictures.hpp"
#include "pipeline/search/pulse/findings.hpp"

#include <fmt/core.h>

#include <cmath>

namespace ozma::pulse {
namespace {

// `line` takes a pulse, the sample that its centre is in, and its width in samples.
template <typename Line>
std::string list_pulses(const SearchResult& result, Line line) {
    std::vector<Candidate> pulses;
    std::ranges::copy_if(result.candidates, std::back_inserter(pulses), [](const Candidate& candidate) {
        return candidate.search == "pulse" && candidate.kind == Kind::pulse;
    });
    std::ranges::stable_sort(pulses, {}, &Candidate::time_s);
    const double rate_hz = result.axes.recording().sample_rate_hz;
    std::string text;
    for (const Candidate& pulse : pulses)
        text += line(rounded(pulse), static_cast<long long>(std::max(pulse.time_s * rate_hz, 0.0)),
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

void write_coverage(H5::Group& group, const Outcome& outcome) {
    set_attribute(group, "dm_min", outcome.dm.low);
    set_attribute(group, "dm_max", outcome.dm.high);
    set_attribute(group, "dm_trials", outcome.dm_trials);
    set_attribute(group, "sweep_s", outcome.sweep_s);
    set_attribute(group, "snr_loss", outcome.snr_loss);
    set_attribute(group, "masked_share", outcome.share.masked_fraction());
    add_share(group, outcome.share);
    set_attribute(group, "searched_s", outcome.searched_s);
    set_attribute(group, "dispersion_s_hz2", dispersion_s_hz2);
    add_digest(group, outcome.digest);
    if (outcome.masks)
        add_panel(group, "masks", *outcome.masks);
}

void write(H5::Group& group, const SearchResult& result) {
    const Outcome& pulse = result.outcomes.at<Outcome>();
    write_coverage(group, pulse);
    set_attribute(group, "min_width_s", pulse.width_s.low);
    set_attribute(group, "min_width_at_all_dms_s", pulse.narrowest_at_all_dms_s);
    set_attribute(group, "max_width_s", pulse.width_s.high);
    set_attribute(group, "threshold_sigma", pulse.threshold_sigma);
    if (pulse.period_s && !pulse.fourier) {
        set_attribute(group, "min_period_s", pulse.period_s->low);
        set_attribute(group, "max_period_s", pulse.period_s->high);
    }
}

WorkSummary summarize(const SearchResult& result, const std::string& channels) {
    const Outcome& outcome = result.outcomes.at<Outcome>();
    return {
        fmt::format("{} of {} at {}", with_prefix(outcome.searched_s, "s"), channels, counted(outcome.dm_trials, "DM")),
        fmt::format(", or {:.3g} times real time. {:.3g}% was masked as interference.",
                    outcome.searched_s / result.elapsed_s, 100 * outcome.share.masked_fraction())};
}

void describe(const report::Spectra& spectra, report::SearchFacts& searches) {
    const ResultsReader& file = spectra.file();
    const auto pulse = [&](const std::string& name) { return file.number("pulse", name); };
    searches.sensitivity.emplace_back(
        "Pulses", fmt::format("{:.1f} sigma for the narrowest, from {} to {} wide, at {} from {:.6g} to "
                              "{:.6g} pc/cm³; up to {:.3g}% of S/N is lost between trials",
                              pulse("threshold_sigma"), report::seconds_text(pulse("min_width_s")),
                              report::seconds_text(pulse("max_width_s")), report::count_text(pulse("dm_trials"), "DM"),
                              pulse("dm_min"), pulse("dm_max"), 100 * pulse("snr_loss")));
    describe_share(file, "pulse", searches);
    searches.dm = {pulse("dm_min"), pulse("dm_max")};
    if (file.number_or("pulse", "min_width_at_all_dms_s", 0) > pulse("min_width_s"))
        searches.sensitivity.back().second += fmt::format(". At the highest DMs the narrowest is {}",
                                                          report::seconds_text(pulse("min_width_at_all_dms_s")));
    if (file.has("pulse/masks"))
        searches.mask_maps.push_back(read_panel(file, "pulse/masks"));
    if (!file.has("pulse", "min_period_s"))
        return;
    const std::optional<double> sigma = report::threshold_sigma(file, Kind::periodic);
    searches.sensitivity.emplace_back(
        "Periodic pulses",
        fmt::format("{}periods from {} to {}", sigma ? fmt::format("{:.1f} sigma, at ", *sigma) : "At ",
                    report::seconds_text(pulse("min_period_s")), report::seconds_text(pulse("max_period_s"))));
}

void read_for_comparison(const ResultsReader& file, Comparable& comparable) {
    comparable.sweep_s = file.number_or("pulse", "sweep_s", 0);
    comparable.read_digest(file, "pulse", "the pulse search's trials");
}

std::vector<ExtraFile> pulse_list_files() {
    return {{"candidates.cand", heimdall_list, is_own_list}, {"candidates.singlepulse", presto_list, is_own_list}};
}

} // namespace ozma::pulse
