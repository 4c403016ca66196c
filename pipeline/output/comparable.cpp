#include "pipeline/output/comparable.hpp"

#include "pipeline/output/hdf5.hpp"
#include "pipeline/search/module.hpp"

namespace ozma {

Comparable::Comparable(const ResultsReader& file)
    : candidates(file.candidates("candidates")), truncated(file.number("candidates", "truncated") != 0),
      start_time(file.text("recording", "start_time")), first_frequencies_hz(file.values<double>("first_frequency_hz")),
      bin_steps_hz(file.values<double>("bin_step_hz")), valid_spectra(file.values<double>("valid_spectra")),
      mean_spectrum(file.values<float>("mean_spectrum")), waterfall(file.values<float>("waterfall")) {
    for (const Named<Kind>& kind : kind_names)
        if (const std::string name = std::string(kind.name) + "_threshold_sigma"; file.has("candidates", name))
            threshold_sigmas[kind.value] = file.number("candidates", name);
    for (const SearchModule& module : search_modules())
        if (module.read_for_comparison != nullptr && (module.write == nullptr || file.has(std::string(module.name))))
            module.read_for_comparison(file, *this);
}

Comparable::Comparable(const SearchResult& result) : Comparable(ResultsReader(results_hdf5(result, ""))) {}

void Comparable::read_digest(const ResultsReader& file, const std::string& group, const std::string& name, bool holds) {
    if (!file.has(group + "/digest"))
        return;
    Digest digest{.squares = file.number(group + "/digest", "squares")};
    const std::vector<double> sums = file.values<double>(group + "/digest");
    std::copy_n(sums.begin(), std::min(sums.size(), digest.sums.size()), digest.sums.begin());
    digests[name] = {digest, holds};
}

} // namespace ozma
