#include "pipeline/setiathome/outputs.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/output/hdf5.hpp"
#include "pipeline/output/report/facts.hpp"
#include "pipeline/setiathome/sah.hpp"
#include "pipeline/setiathome/unit.hpp"

namespace ozma::multibeam {

void write(H5::Group& group, const SearchResult& result) {
    const Unit unit(*result.axes.recording().unit_header);
    const Outcome& outcome = result.outcomes.at<Outcome>();
    set_attribute(group, "pairs", outcome.pairs);
    set_attribute(group, "spike_thresh", unit.spike_thresh);
    set_attribute(group, "autocorr_thresh", unit.autocorr_thresh);
    set_attribute(group, "gauss_peak_power_thresh", unit.gauss_peak_power_thresh);
    set_attribute(group, "pulse_thresh", unit.pulse_thresh);
    set_attribute(group, "triplet_thresh", unit.triplet_thresh);
}

WorkSummary summarize(const SearchResult& result, const std::string& /*channels*/) {
    const Outcome& outcome = result.outcomes.at<Outcome>();
    std::string stages;
    for (const Named<Stage>& stage : stage_names)
        stages +=
            fmt::format("{} {} {:.2f} s", stages.empty() ? "" : ",", stage.name, outcome.times.seconds(stage.value));
    return {fmt::format("{} at {}{} of chirp rate and FFT length",
                        with_prefix(result.axes.recording().duration_s(), "s"),
                        outcome.overflowed ? "the first of " : "", counted(outcome.pairs, "pair")),
            ".\nTime by stage:" + stages + "."};
}

void describe(const report::Spectra& spectra, report::SearchFacts& searches) {
    constexpr double finest_bin_hz = 0.1; // about that of its longest FFT
    const ResultsReader& file = spectra.file();
    const auto unit = [&](const std::string& name) { return file.number("multibeam", name); };
    searches.fixed_thresholds.emplace_back("MultiBeam",
                                           report::count_text(unit("pairs"), "pair") + " of chirp rate and FFT length");
    searches.fixed_thresholds.emplace_back(
        "Its thresholds",
        fmt::format("Powers of {:g} for spikes, {:g} for autocorrelations, {:g} for Gaussians and {:g} for triplets; "
                    "for pulses, a chance of exp(-{:g})",
                    unit("spike_thresh"), unit("autocorr_thresh"), unit("gauss_peak_power_thresh"),
                    unit("triplet_thresh"), unit("pulse_thresh")));
    searches.resolution_hz = std::min(searches.resolution_hz, finest_bin_hz);
}

ExtraFile sah_file() {
    return {.name = "result.sah",
            .text =
                [](const SearchResult& result) {
                    return sah_text(*result.axes.recording().unit_header, result.outcomes.at<Outcome>());
                },
            .is_ours = is_own_sah,
            .title = "SETI@home's result",
            // The unit's header holds settings that job.yaml does not.
            .is_of = [](const std::filesystem::path& file,
                        const RecordingInfo& info) { return is_sah_of(file, *info.unit_header); }};
}

} // namespace ozma::multibeam
