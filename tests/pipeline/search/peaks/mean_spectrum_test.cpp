#include "pipeline/search/peaks/mean_spectrum.hpp"
#include "tests/support/catch.hpp"

namespace ozma::test {
namespace {

// The baseline of 5000 bins has blocks of 19, which do not line up with the regions that are searched.
TEST_CASE("a bin at the noise's level between two notches is no line, wherever it lies") {
    const peaks::PeakRules rules{.bins = 5000, .complex = false, .spike_log_chance = {}, .line_log_chance = -15};
    constexpr std::uint64_t spectra = 1000;
    for (std::size_t bin = 1010; bin < 1040; ++bin) {
        CAPTURE(bin);
        std::vector<double> sums(rules.bins, spectra);
        std::fill_n(&sums[bin - 3], 7, 0.3 * spectra);
        sums[bin] = spectra;
        sums[3000] = 2 * spectra;
        const std::vector<peaks::Line> lines = peaks::MeanSpectrum(rules, sums, spectra).find_lines();
        REQUIRE(lines.size() == 1);
        CHECK(lines[0].bin == 3000);
    }
}

} // namespace
} // namespace ozma::test
