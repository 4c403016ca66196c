#include "pipeline/run/comparable.hpp"

namespace ozma {
namespace {

std::optional<Digest> digest_in(const ResultsReader& file, const std::string& group) {
    if (!file.has(group) || !file.has(group + "/digest"))
        return std::nullopt;
    Digest digest{.squares = file.number(group + "/digest", "squares")};
    const std::vector<double> sums = file.values<double>(group + "/digest");
    std::copy_n(sums.begin(), std::min(sums.size(), digest.sums.size()), digest.sums.begin());
    return digest;
}

} // namespace

Comparable::Comparable(const SearchResult& result)
    : candidates(result.candidates), truncated(result.truncated), threshold_sigmas(result.threshold_sigmas),
      start_time(result.axes.recording().start_time ? format_time(*result.axes.recording().start_time) : ""),
      valid_spectra(result.valid_spectra.begin(), result.valid_spectra.end()), mean_spectrum(result.mean_spectrum),
      waterfall(result.waterfall.means(result.noise ? result.noise->offset : 0)) {
    for (std::size_t subband = 0; subband < result.axes.subbands(); ++subband) {
        first_frequencies_hz.push_back(result.first_frequency_hz(subband));
        bin_steps_hz.push_back(result.bin_step_hz(subband));
    }
    if (result.drift) {
        left_out = result.drift->left_out;
        track_bin_hz = result.drift->resolution_hz;
        drift_digest = result.drift->digest;
    }
    if (result.pulse) {
        sweep_s = result.pulse->sweep_s;
        pulse_digest = result.pulse->digest;
    }
}

Comparable::Comparable(const ResultsReader& file)
    : candidates(file.candidates("candidates")), truncated(file.number("candidates", "truncated") != 0),
      start_time(file.text("recording", "start_time")), first_frequencies_hz(file.values<double>("first_frequency_hz")),
      bin_steps_hz(file.values<double>("bin_step_hz")), valid_spectra(file.values<double>("valid_spectra")),
      mean_spectrum(file.values<float>("mean_spectrum")), waterfall(file.values<float>("waterfall")),
      drift_digest(digest_in(file, "drift")), pulse_digest(digest_in(file, "pulse")) {
    for (const Named<Kind>& kind : kind_names)
        if (const std::string name = std::string(kind.name) + "_threshold_sigma"; file.has("candidates", name))
            threshold_sigmas[kind.value] = file.number("candidates", name);
    if (file.has("pulse"))
        sweep_s = file.number_or("pulse", "sweep_s", 0);
    if (file.has("drift")) {
        left_out = file.candidates("drift/left_out");
        track_bin_hz = file.number("drift", "resolution_hz");
    }
}

} // namespace ozma
