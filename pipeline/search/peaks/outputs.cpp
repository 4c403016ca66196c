#include "pipeline/search/peaks/outputs.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/output/report/facts.hpp"
#include "pipeline/pictures/narrowband.hpp"

namespace ozma::peaks {
namespace {

double most_spectra(const report::Spectra& spectra) {
    return std::ranges::max(spectra.rows(), {}, &report::Spectra::Row::valid_spectra).valid_spectra;
}

// The threshold in words. It assumes a known level, so the threshold over a measured baseline is a little higher.
std::string excess_text(double gamma_shape, double sigma) {
    if (!(gamma_shape > 0.01 && gamma_shape < 1e15))
        return "no data";
    const double ratio = gamma_threshold(gamma_shape, sigma);
    return ratio < 2 ? fmt::format("about {:.2g}% above the noise", 100 * (ratio - 1))
                     : fmt::format("about {:.3g} times the noise", ratio);
}

// All lines together get a sixty-fourth of the samples, or all those of a short recording.
std::size_t spectra_for_lines(const SearchResult& result, std::span<const std::size_t> rows) {
    constexpr std::uint64_t least_samples = std::uint64_t{1} << 24;
    std::set<std::size_t> subbands;
    for (const std::size_t row : rows)
        if (result.candidates[row].kind == Kind::line)
            subbands.insert(result.candidates[row].subband);
    const Axes& axes = result.axes;
    return std::max(least_samples, axes.samples() / 64) /
           (std::max<std::size_t>(subbands.size(), 1) * axes.bins() * axes.recording().polarizations);
}

} // namespace

std::vector<Picture> draw(const PictureContext& context, const SearchResult& result,
                          std::span<const std::size_t> rows) {
    pictures::Budget budget(context, result.axes, 0); // only memory counts, since these zooms share their spectra
    pictures::Zooms zooms(context, result.axes, budget);
    const std::size_t line_spectra = spectra_for_lines(result, rows);
    for (const std::size_t row : rows)
        if (const Candidate& candidate = result.candidates[row]; candidate.kind == Kind::line)
            zooms.add(row, candidate, pictures::line_zoom(result.axes, candidate, line_spectra));
        else if (candidate.kind == Kind::spike && !candidate.drift_hz_per_s) // a spike with a chirp is another search's
            zooms.add(row, candidate, pictures::spike_zoom(result.axes, candidate));
    return zooms.paint_all();
}

void describe(const report::Spectra& spectra, report::SearchFacts& searches) {
    const ResultsReader& file = spectra.file();
    const std::string bin = with_prefix(report::fft_bin_hz(spectra), "Hz");
    if (const std::optional<double> sigma = report::threshold_sigma(file, Kind::line))
        searches.sensitivity.emplace_back(
            "Lines", fmt::format("{:.1f} sigma: {} in a bin of {}, over {}", *sigma,
                                 excess_text(most_spectra(spectra) * spectra.noise_shape(), *sigma), bin,
                                 report::seconds_text(most_spectra(spectra) * report::spectrum_s(file))));
    if (const std::optional<double> sigma = report::threshold_sigma(file, Kind::spike))
        searches.sensitivity.emplace_back("Spikes",
                                          fmt::format("{:.1f} sigma: {} in a bin of {}, in one spectrum of {}", *sigma,
                                                      excess_text(spectra.noise_shape(), *sigma), bin,
                                                      report::seconds_text(report::spectrum_s(file))));
}

} // namespace ozma::peaks
