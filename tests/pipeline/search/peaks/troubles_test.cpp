// Noise as telescopes have it. Each recording has a clean twin, with the same signals in the same noise.
#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/search/peaks/findings.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/signals.hpp"
#include "tests/support/troubled.hpp"
#include "tests/support/writers.hpp"

#include <numbers>
#include <random>

namespace ozma::test {
namespace {

// Spectra, [spectrum][bin]: the power of the signals over noise of level 1, and what happened to both afterwards.
class Scene {
public:
    /// With a `shape`, it is stored as sums of so many powers. Otherwise it is voltages.
    Scene(std::size_t its_spectra, std::size_t its_bins, std::optional<double> shape, unsigned seed)
        : spectra(its_spectra), bins(its_bins), signal(spectra * bins), gain(signal.size(), 1), added(signal.size()),
          scatter(signal.size(), 1), shape_(shape), seed_(seed) {}

    template <typename Change>
    void change(std::vector<double>& values, IndexRange times, IndexRange band, Change by) const {
        for (std::size_t spectrum = times.first; spectrum < times.end; ++spectrum)
            for (std::size_t k = band.first; k < band.end; ++k)
                by(values[spectrum * bins + k], spectrum, k);
    }
    void scale(IndexRange times, IndexRange band, double factor) {
        change(gain, times, band, [&](double& value, auto...) { value *= factor; });
    }
    void add_noise(IndexRange times, IndexRange band, double power) {
        change(added, times, band, [&](double& value, auto...) { value += power; });
    }
    void add_signal(IndexRange times, IndexRange band, double power) {
        change(signal, times, band, [&](double& value, auto...) { value += power; });
    }
    [[nodiscard]] IndexRange always() const { return {0, spectra}; }
    [[nodiscard]] IndexRange everywhere() const { return {0, bins}; }

    [[nodiscard]] SearchResult searched(const SearchSettings& settings = {}) const {
        std::mt19937 random(seed_);
        if (shape_) {
            std::gamma_distribution<double> noise(*shape_, 1 / *shape_);
            std::vector<float> values;
            for (std::size_t i = 0; i < signal.size(); ++i)
                values.push_back(static_cast<float>(
                    gain[i] * (signal[i] + (1 + added[i]) * (1 + scatter[i] * (noise(random) - 1)))));
            const std::string header = fil_header({{"nchans", static_cast<int>(bins)}, {"nbits", 32}});
            return search(*Scratch().open("a.fil", header + bytes_of(values)), settings);
        }
        Voltages voltages(spectra, bins, seed_);
        Fftw<float> fft(bins, true);
        for (std::size_t first = 0; first < signal.size(); first += bins) {
            for (std::size_t k = 0; k < bins; ++k) { // a forward transform mirrors the band
                const std::size_t i = first + k;
                const std::complex<double> value =
                    std::sqrt(gain[i] / to_double(bins)) *
                    (std::sqrt(signal[i]) + std::sqrt(1 + added[i]) * std::complex<double>(voltages.samples[i]));
                fft.input()[2 * ((bins + bins / 2 - k) % bins)] = static_cast<float>(value.real());
                fft.input()[2 * ((bins + bins / 2 - k) % bins) + 1] = static_cast<float>(value.imag());
            }
            std::ranges::copy(fft.run(), &voltages.samples[first]);
        }
        return search_for(MemoryRecording(voltages), settings);
    }

    std::size_t spectra;
    std::size_t bins;
    std::vector<double> signal;
    std::vector<double> gain;
    std::vector<double> added;   ///< noise
    std::vector<double> scatter; ///< of stored spectra, over the usual one

private:
    std::optional<double> shape_;
    unsigned seed_;
};

bool is_rfi(const Candidate& candidate) {
    return std::ranges::count(candidate.flags, Flag::rfi) > 0;
}

struct Source {
    Kind kind;
    IndexRange bins;

    [[nodiscard]] bool is(const Candidate& row) const {
        return row.kind == kind && row.bin >= bins.first && row.bin < bins.end && !is_rfi(row);
    }
    [[nodiscard]] double sigma_in(const SearchResult& result) const {
        const auto row = std::ranges::find_if(result.candidates, [&](const Candidate& own) { return is(own); });
        return row == result.candidates.end() ? 0 : row->sigma;
    }
};

// The signals lie in the lower 40% of the band, and in the first quarter of the time if they are brief. What would
// cost them more than a few percent of their data lies elsewhere.
class Troubles {
public:
    Troubles(Scene& scene, std::mt19937& random) : scene_(scene), random_(random) {}

    double between(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }
    double octaves(double low, double high) { return low * std::pow(high / low, between(0, 1)); }

    /// Returns its name. A bright neighbour is a true signal, and joins `sources`.
    std::string add(std::size_t kind, bool is_stored, std::vector<Source>& sources) {
        const IndexRange times = stretch(scene_.spectra, 0.25, 0.05, 0.6);
        const IndexRange band = stretch(scene_.bins, 0.55, 0.2, 0.4);
        switch (kind) {
        case 0:
            scene_.scale({stretch(scene_.spectra, 0.05, 0, 0).first, scene_.spectra}, scene_.everywhere(),
                         octaves(0.1, 10));
            return "a step";
        case 1:
            scene_.add_noise(stretch(scene_.spectra, 0.25, 0, 0.03), scene_.everywhere(), octaves(1, 1e5));
            return "a burst";
        case 2:
            scene_.add_noise(stretch(scene_.spectra, 0.25, 0, 0.1), band, octaves(1, 1e3));
            return "a burst in a sub-band";
        case 3:
            scene_.scale(times, band, octaves(0.01, 0.8));
            return "a dip";
        case 4:
            scene_.scale(scene_.always(), band, is_stored ? 0 : 1e-4);
            return "a dead band";
        case 5:
            sources.push_back({Kind::line, {band.first, band.first + 1}});
            scene_.add_signal(scene_.always(), sources.back().bins, octaves(1e2, 1e7));
            return "a bright neighbour";
        case 6:
            add_red_noise(octaves(0.01, 0.2));
            return "red noise";
        case 7:
            scene_.change(
                scene_.gain, scene_.always(), scene_.everywhere(),
                [period = octaves(2, 40), factor = octaves(1.1, 2)](double& gain, std::size_t spectrum, auto) {
                    gain *= std::fmod(to_double(spectrum), period) < period / 2 ? factor : 1;
                });
            return "a switched level";
        default:
            scene_.change(scene_.scatter, scene_.always(), band, [](double& scatter, auto...) { scatter = 2; });
            return "uneven scatter";
        }
    }

private:
    // In fractions of `size`: it starts after `earliest`, and has a length between the two given.
    IndexRange stretch(std::size_t size, double earliest, double shortest, double longest) {
        const double length = between(shortest, longest);
        const auto first = static_cast<std::size_t>(between(earliest, 1 - length) * to_double(size));
        return {first, std::min(first + 1 + static_cast<std::size_t>(length * to_double(size)), size)};
    }

    // Every octave of periods has the same power.
    void add_red_noise(double amplitude) {
        std::vector<double> logs(scene_.spectra);
        for (std::size_t cycles = 1; cycles < scene_.spectra; cycles *= 2) {
            const double step = 2 * std::numbers::pi * between(0.5, 1) * to_double(cycles) / to_double(scene_.spectra);
            const double phase = between(0, 7);
            for (std::size_t spectrum = 0; spectrum < logs.size(); ++spectrum)
                logs[spectrum] += amplitude * std::sin(phase + step * to_double(spectrum));
        }
        scene_.change(scene_.gain, scene_.always(), scene_.everywhere(),
                      [&](double& gain, std::size_t spectrum, auto) { gain *= std::exp(logs[spectrum]); });
    }

    Scene& scene_;
    std::mt19937& random_;
};

TEST_CASE("lines and spikes keep their significance among troubles drawn at random, which give no rows", "[slow]") {
    const unsigned seed = GENERATE(range(0U, 100U));
    std::mt19937 random(seed);
    const bool is_stored = seed % 2 == 1;
    const std::size_t bins = is_stored ? 128 + random() % (128U << random() % 7) : 128U << random() % 8;
    const std::size_t spectra =
        std::max<std::size_t>((std::size_t{1} << 20) / bins >> random() % 3, 48) + random() % 16;
    const double shape = is_stored ? std::pow(10, to_double(random() % 4)) : 1;
    Scene scene(spectra, bins, is_stored ? std::optional(shape) : std::nullopt, seed);
    Troubles troubles(scene, random);

    const auto place = [&](double low, double high, std::size_t width) {
        const auto first = static_cast<std::size_t>(troubles.between(low, high) * to_double(bins));
        return IndexRange{first, first + width};
    };
    const auto power_for = [&](std::size_t values) {
        return 15 / std::sqrt(shape * to_double(values)) + 80 / (shape * to_double(values));
    };
    std::vector<Source> sources{
        {Kind::line, place(0.02, 0.08, 1)},
        {Kind::spike, place(0.11, 0.15, 1)},
        {Kind::line,
         place(0.25, 0.3, static_cast<std::size_t>(troubles.octaves(5, std::max(6.0, to_double(bins) / 50))))}};
    const std::size_t moment = random() % (spectra / 4);
    scene.add_signal(scene.always(), sources[0].bins, power_for(spectra));
    scene.add_signal({moment, moment + 1}, sources[1].bins, power_for(1));
    scene.add_signal(scene.always(), sources[2].bins, 2 * power_for(spectra * sources[2].bins.size()));
    const SearchResult clean = scene.searched();

    std::string drawn;
    for (std::size_t left = 1 + random() % 3; left > 0; --left)
        drawn += ", " + troubles.add(random() % (shape >= 100 ? 9 : 8), is_stored, sources);
    const SearchResult troubled = scene.searched();
    INFO("seed " << seed << ": " << spectra << " spectra of " << bins << ", shape " << shape << drawn << ": "
                 << listed(troubled).substr(0, 300));
    for (const Source& source : std::span(sources).first(3)) {
        CAPTURE(source.bins.first, source.bins.end);
        REQUIRE(source.sigma_in(clean) > 7);
        CHECK(source.sigma_in(troubled) > 0.85 * source.sigma_in(clean));
    }
    const auto unflagged = std::ranges::count_if(troubled.candidates, std::not_fn(is_rfi));
    const auto found =
        std::ranges::count_if(sources, [&](const Source& source) { return source.sigma_in(troubled) > 0; });
    CHECK(unflagged - found <= 1);
}

TEST_CASE("the edges of a long dip give no spikes, wherever they lie") {
    const unsigned seed = GENERATE(range(0U, 16U));
    std::mt19937 random(seed);
    Scene scene(1000 + random() % 1000, 128 + random() % 200, 100, seed);
    const std::size_t start = 200 + random() % 200;
    const std::size_t end = scene.bins - random() % (scene.bins / 16);
    scene.scale({start, start + scene.spectra * (30 + random() % 30) / 100}, {end - scene.bins / 3, end}, 0.1);
    const SearchResult result = scene.searched();
    CAPTURE(seed, listed(result));
    CHECK(std::ranges::all_of(result.candidates, is_rfi));
}

TEST_CASE("a wide line at the edge of a dip is found, though the dip is the longest state of the band") {
    const unsigned seed = GENERATE(range(0U, 16U));
    Draws draws(seed);
    Scene scene(600, 512U << draws.below(3), seed % 2 == 0 ? std::optional(10.0) : std::nullopt, seed);
    const auto edge = static_cast<std::size_t>(draws.between(0.5, 0.6) * to_double(scene.bins));
    const std::size_t start = 150 + draws.below(50);
    const std::size_t first = edge - 12 + draws.below(24);
    const Source line{Kind::line, {first, first + 6 + draws.below(6)}};
    scene.add_signal(scene.always(), line.bins, seed % 2 == 0 ? 0.15 : 0.5);
    const double clean = line.sigma_in(scene.searched());
    scene.scale({start, start + 300}, {edge, edge + scene.bins / 3}, draws.by_ratio(0.01, 0.7));
    const SearchResult result = scene.searched();
    CAPTURE(seed, clean, listed(result));
    REQUIRE(clean > 15);
    CHECK(line.sigma_in(result) > 0.5 * clean); // the parts that hold an edge keep half of their spectra
}

TEST_CASE("a spike a few bins from a step in the band has its own power, on either side") {
    const unsigned seed = GENERATE(range(0U, 32U));
    Draws draws(seed);
    Scene scene(64, 2048U << draws.below(4), seed % 4 < 2 ? std::optional(1.0) : std::nullopt, seed);
    const auto edge = static_cast<std::size_t>(draws.between(0.3, 0.7) * to_double(scene.bins));
    const auto apart = static_cast<std::size_t>(draws.by_ratio(2, 64));
    const std::size_t bin = seed % 2 == 0 ? edge + apart : edge - 1 - apart;
    scene.add_signal({20, 21}, {bin, bin + 1}, 150);
    scene.scale(scene.always(), {edge, scene.bins}, draws.by_ratio(0.01, 0.5));
    const SearchResult result = scene.searched({.false_alarms = 0.01});
    CAPTURE(seed, edge, bin, listed(result));
    REQUIRE(result.candidates.size() == 1);
    CHECK(Source{Kind::spike, {bin, bin + 1}}.is(result.candidates[0]));
    CHECK(result.candidates[0].power == Approx(151).epsilon(0.4));
}

TEST_CASE("a burst much shorter than a spectrum costs a line nothing, on any device") {
    const SearchSettings settings{.execution = {{GENERATE(DeviceChoice::Kind::cpu, DeviceChoice::Kind::opencl)}}};
    Voltages voltages = Voltages(128, 4096).tone(700, 10);
    const double clean = search_for(MemoryRecording(voltages), settings).candidates.at(0).sigma;
    const SearchResult result =
        search_for(MemoryRecording(voltages.scale(GENERATE(10, 200, 1e4), 61.2, 61.27)), settings);
    REQUIRE(listed(result) == "line 700");
    CHECK(result.candidates[0].sigma > 0.97 * clean);
    CHECK(result.outcomes.at<peaks::PeakOutcome>().share.searched() == Approx(127.0 / 128).margin(0.001));
}

TEST_CASE("a spike is judged against the level of its own spectrum") {
    const double gain = GENERATE(0.01, 0.3, 3.0, 100.0);
    const std::size_t length = GENERATE(12U, 40U);
    Scene scene(96, 2048, GENERATE(std::optional<double>(), 1.0), 1);
    scene.add_signal({55, 56}, {300, 301}, 80);
    scene.scale({50, 50 + length}, GENERATE(IndexRange{0, 2048}, IndexRange{0, 700}), gain);
    const SearchResult result = scene.searched();
    CAPTURE(gain, length, listed(result));
    REQUIRE(result.candidates.size() == 1);
    CHECK(result.candidates[0].bin == 300);
    CHECK(result.candidates[0].power == Approx(81).epsilon(0.5));
}

TEST_CASE("a line that comes only with loud noise is a row flagged rfi") {
    Scene scene(400, 1024, GENERATE(std::optional<double>(), 4.0), 2);
    scene.add_noise({100, 140}, scene.everywhere(), 1000);
    scene.add_signal({100, 140}, {800, 801}, 2200);
    const SearchResult result = scene.searched();
    REQUIRE(result.candidates.size() == 1);
    CHECK(result.candidates[0].bin == 800);
    CHECK(is_rfi(result.candidates[0]));
}

TEST_CASE("dead and down-weighted data are not claimed as searched") {
    Scene scene(200, 4096, 100, 3);
    const SearchResult clean = scene.searched();
    CHECK(clean.outcomes.at<peaks::PeakOutcome>().share.searched() > 0.999);
    CHECK(clean.warnings.empty());

    scene.scale(scene.always(), {1024, 2048}, 0);
    scene.add_noise({50, 70}, scene.everywhere(), 100);
    const SearchResult result = scene.searched();
    const peaks::PeakOutcome& outcome = result.outcomes.at<peaks::PeakOutcome>();
    CHECK(outcome.share.searched() == Approx(0.75 * 0.9).margin(0.01));
    REQUIRE(outcome.bands_hz.size() == 4);
    CHECK(outcome.bands_hz[1] - outcome.bands_hz[0] == Approx(1024));
    CHECK(outcome.bands_hz[3] - outcome.bands_hz[2] == Approx(2048));
    CHECK_CONTAINS(result.warnings.back(), "25% dead and 7.5% down-weighted");
}

TEST_CASE("a device levels and examines uneven spectra as the host does", "[slow]") {
    const bool is_stored = GENERATE(false, true);
    Scene scene(700, is_stored ? 1000 : 1024, is_stored ? std::optional(4.0) : std::nullopt, 5);
    scene.scale({200, 350}, {500, 900}, 0.2);
    scene.add_noise({600, 603}, scene.everywhere(), 30);
    for (std::size_t spectrum = 10; spectrum < 700; spectrum += 20)
        scene.add_signal({spectrum, spectrum + 1}, {spectrum, spectrum + 1}, 200);
    const SearchResult host = scene.searched({.execution = {{DeviceChoice::Kind::cpu}}});
    const SearchResult device = scene.searched({.execution = {.device = {DeviceChoice::Kind::opencl}, .verify = true}});
    REQUIRE(host.candidates.size() == 35);
    CHECK(device.device != host.device);
    REQUIRE(listed(device) == listed(host));
    for (std::size_t i = 0; i < host.candidates.size(); ++i)
        CHECK(device.candidates[i].power == Approx(host.candidates[i].power).epsilon(1e-3));
}

TEST_CASE("levelled tiles give the same candidates with any number of threads") {
    Scene scene(9000, 128, std::nullopt, 4);
    scene.scale({3000, 6000}, scene.everywhere(), 3);
    scene.add_noise({7000, 7010}, {0, 60}, 50);
    const SearchResult one = scene.searched({.false_alarms = 30, .execution = {.threads = 1}});
    REQUIRE(one.candidates.size() > 5);
    CHECK(scene.searched({.false_alarms = 30, .execution = {.threads = 3}}).candidates == one.candidates);
}

} // namespace
} // namespace ozma::test
