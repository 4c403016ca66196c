// The drift search on noise as telescopes have it. Frequencies are in bins, and times in spectra.
#include "pipeline/core/number.hpp"
#include "pipeline/search/drift/findings.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/tracks.hpp"
#include "tests/support/writers.hpp"

#include <numbers>

namespace ozma::test {
namespace {

// Stored spectra, each value a mean of `shape` powers. Bin 0 is at 1000 MHz.
struct Sky {
    Sky(std::size_t its_rows, std::size_t its_bins, double its_shape, unsigned seed)
        : rows(its_rows), bins(its_bins), shape(its_shape), values(rows * bins) {
        std::mt19937 random(seed);
        std::gamma_distribution<double> gamma(shape, 1 / shape);
        std::ranges::generate(values, [&] { return static_cast<float>(gamma(random)); });
    }

    // `change` takes a value, its row and its bin.
    template <typename Change>
    Sky& each(Change change) {
        for (std::size_t i = 0; i < values.size(); ++i) {
            const std::size_t row = i / bins;
            values[i] = static_cast<float>(change(to_double(values[i]), to_double(row), to_double(i % bins)));
        }
        return *this;
    }

    // Adds `excess(bins from the track)`, smeared over the time of each spectrum.
    template <typename Excess>
    Sky& track(Line line, double reach, Excess excess) {
        constexpr std::size_t moments = 32;
        for (std::size_t moment = 0; moment < rows * moments; ++moment) {
            const double middle = line.start_hz + line.drift_hz_per_s * (to_double(moment) + 0.5) / moments;
            for (auto bin = static_cast<std::size_t>(std::max(middle - reach, 0.0));
                 to_double(bin) < std::min(middle + reach, to_double(bins)); ++bin)
                values[moment / moments * bins + bin] += static_cast<float>(excess(to_double(bin) - middle) / moments);
        }
        return *this;
    }

    Sky& narrow_track(Line line, double snr) {
        const double excess = snr * std::sqrt(std::max(std::abs(line.drift_hz_per_s), 1.0) / (shape * to_double(rows)));
        return track(line, 2, [=](double distance) { return std::abs(distance) < 0.5 ? excess : 0; });
    }

    [[nodiscard]] SearchResult searched(double max_drift, const SearchSettings& settings = {}) const {
        const std::string header = fil_header({{"nchans", static_cast<std::int32_t>(bins)}, {"nbits", 32}},
                                              {{"fch1", 1000}, {"foff", 1e-6}, {"tsamp", 1}, {"tstart", 60000}});
        return search_drift(*Scratch().open("sky.fil", header + bytes_of(values)), max_drift, settings);
    }

    std::size_t rows;
    std::size_t bins;
    double shape;
    std::vector<float> values;
};

constexpr double sky_hz = 1e9;

class Dice {
public:
    explicit Dice(unsigned seed) : random_(seed * 7919 + 1) {}

    double between(double low, double high) { return low + (high - low) * to_double(random_()) / 0x1p32; }
    double spread(double low, double high) { return std::exp(between(std::log(low), std::log(high))); }
    bool toss() { return between(0, 1) < 0.6; }

private:
    std::mt19937 random_;
};

bool is_flagged(const Candidate& candidate, Flag flag) {
    return std::ranges::count(candidate.flags, flag) == 1;
}

// Whether a candidate is within `slack_hz` of a line in the middle of its time.
bool follows(const Candidate& found, Line line, double zero_hz, double slack_hz) {
    const double apart_hz = (*found.drift_hz_per_s - line.drift_hz_per_s) * *found.width_s / 2;
    return std::abs(found.frequency_hz - zero_hz - line.start_hz + apart_hz) < slack_hz &&
           std::abs(apart_hz) < 2 * slack_hz;
}

double snr_of(const SearchResult& result, Line line, double zero_hz) {
    double snr = 0;
    for (const Candidate& found : result.candidates)
        if (follows(found, line, zero_hz, 1 + std::abs(line.drift_hz_per_s)))
            snr = std::max(snr, *found.snr);
    return snr;
}

// `tracks` are in both results, and `neighbours` only in the troubled one.
void check_against_twin(const SearchResult& troubled, const SearchResult& clean, const std::vector<Line>& tracks,
                        std::vector<Line> neighbours, double zero_hz) {
    for (const Line& line : tracks) {
        CAPTURE(line.start_hz, line.drift_hz_per_s);
        CHECK(snr_of(clean, line, zero_hz) > 0);
        CHECK(snr_of(troubled, line, zero_hz) >= 0.85 * snr_of(clean, line, zero_hz));
    }
    neighbours.insert(neighbours.end(), tracks.begin(), tracks.end());
    const auto is_false = [&](const Candidate& found) {
        return !is_flagged(found, Flag::rfi) && std::ranges::none_of(neighbours, [&](const Line& line) {
            return follows(found, line, zero_hz, 1 + std::abs(line.drift_hz_per_s));
        });
    };
    CAPTURE(mismatches(troubled, {}));
    CHECK(std::ranges::count_if(troubled.candidates, is_false) <= 1);
}

const SearchSettings on_opencl{.execution = {.device = {DeviceChoice::Kind::opencl}, .verify = true}};

void check_same_on_device(const SearchResult& on_host, const SearchResult& on_device) {
    CHECK(on_device.device != on_host.device);
    CHECK(on_device.warnings == on_host.warnings);
    REQUIRE(on_device.candidates.size() == on_host.candidates.size());
    for (const Candidate& expected : on_host.candidates) {
        const Candidate& found = track_near(on_device, expected.frequency_hz);
        CHECK(found.frequency_hz == Approx(expected.frequency_hz).epsilon(0).margin(0.1));
        CHECK(*found.snr == Approx(*expected.snr).epsilon(1e-3));
        CHECK(found.flags == expected.flags);
    }
}

// A gain that wanders over all scales of time.
std::vector<double> red_gains(std::size_t count, Dice& dice) {
    std::vector<double> gains{1};
    while (gains.size() < count)
        gains.push_back(gains.back() * std::exp(dice.between(-0.2, 0.2) / std::sqrt(to_double(count))));
    return gains;
}

// The band is cut into eight equal parts. Tracks lie in the odd ones, and local troubles in the even ones.
Interval troubled_part(Dice& dice, double bins, int part) {
    const double width = dice.spread(0.02, 0.95) * bins / 8;
    const double low = part * bins / 8 + dice.between(0, bins / 8 - width);
    return {low, low + width};
}

bool holds(Interval interval, double value) {
    return interval.low <= value && value < interval.high;
}

TEST_CASE("troubles in stored spectra cost the tracks that are clear of them little, and make none") {
    const unsigned seed = GENERATE(range(0U, 40U));
    Dice dice(seed);
    const double rows = std::floor(dice.spread(16, 48));
    const double bins = std::floor(dice.spread(16000, 40000));
    const double max_drift = dice.spread(0.3, 12);
    Sky sky(static_cast<std::size_t>(rows), static_cast<std::size_t>(bins), dice.spread(2, 1000), seed);
    CAPTURE(seed, rows, bins, max_drift, sky.shape);
    std::vector<Line> tracks;
    for (const int part : {1, 3, 5, 7})
        sky.narrow_track(
            tracks.emplace_back(Line{(part + dice.between(0.4, 0.6)) * bins / 8, dice.between(-1, 1) * max_drift}), 25);
    const SearchResult clean = sky.searched(max_drift);

    std::vector<Line> neighbours;
    if (dice.toss())
        sky.narrow_track(
            neighbours.emplace_back(Line{tracks[0].start_hz + 30 + 8 * max_drift, tracks[0].drift_hz_per_s}),
            dice.spread(1e2, 1e5));
    if (const Interval part{0, bins / 8}; dice.toss()) // another scatter
        sky.each([&, factor = dice.between(1.2, 3)](double value, double, double bin) {
            return holds(part, bin) && sky.shape > 50 ? std::max(1 + factor * (value - 1), 0.01) : value;
        });
    if (const double row = std::floor(dice.between(0, rows));
        dice.toss()) { // a burst of noise, which drowns the signals
        const Sky burst(1, sky.bins, sky.shape, seed + 1000);
        sky.each([&, gain = dice.spread(2, 100)](double value, double at, double bin) {
            return at == row ? gain * burst.values[static_cast<std::size_t>(bin)] : value;
        });
    }
    if (const Interval part = troubled_part(dice, bins, 2); dice.toss()) // a dip
        sky.each(
            [&, gain = dice.spread(0.05, 0.9), from = dice.between(0, rows)](double value, double row, double bin) {
                return holds(part, bin) && holds({from - 2, from + 2}, row) ? gain * value : value;
            });
    if (dice.toss()) // a step across the band
        sky.each([gain = dice.spread(0.1, 10), from = dice.between(4, 5) * bins / 8](double value, double, double bin) {
            return bin < from ? value : gain * value;
        });
    if (dice.toss()) // a step in time
        sky.each([gain = dice.spread(0.2, 5), from = dice.between(0.3, 0.7) * rows](double value, double row, double) {
            return row < from ? value : gain * value;
        });
    if (dice.toss()) // the edges of coarse channels
        sky.each([&, depth = dice.between(0.2, 0.6)](double value, double, double bin) {
            return value * (1 - depth * std::exp(-std::pow(std::remainder(bin, bins / 4) / 300, 2)));
        });
    if (const std::vector<double> gains = red_gains(sky.rows, dice); dice.toss())
        sky.each([&](double value, double row, double) { return value * gains[static_cast<std::size_t>(row)]; });
    if (const Interval part = troubled_part(dice, bins, 6); dice.toss()) // a dead band
        sky.each([&, fill = std::array{0.0, std::nan(""), 0.37}[seed % 3]](double value, double, double bin) {
            return holds(part, bin) ? fill : value;
        });
    const SearchResult troubled = sky.searched(max_drift);
    check_against_twin(troubled, clean, tracks, neighbours, sky_hz);
    if (seed % 4 == 0)
        check_same_on_device(troubled, sky.searched(max_drift, on_opencl));
}

TEST_CASE("troubles in voltages cost the tracks that are clear of them little, and make none", "[slow]") {
    const unsigned seed = GENERATE(range(0U, 12U));
    Dice dice(seed);
    const double rows = std::floor(dice.spread(50, 120)); // of which the troubles take up to five
    const double bins = seed % 2 == 0 ? 4096 : 8192;
    const double max_drift = dice.spread(0.1, 2);
    CAPTURE(seed, rows, bins, max_drift);
    Voltages voltages(static_cast<std::size_t>(rows), static_cast<std::size_t>(bins), seed + 1);
    const auto add_tone = [&](Line line, double snr) {
        voltages.tone(line.start_hz, snr / std::sqrt(rows), 0, rows, line.drift_hz_per_s);
    };
    std::vector<Line> tracks;
    for (const int part : {1, 3, 5, 7})
        add_tone(tracks.emplace_back(
                     Line{(part - 4 + dice.between(0.45, 0.55)) * bins / 8, dice.between(-1, 1) * max_drift}),
                 30);
    const SearchResult clean = search_drift(MemoryRecording(voltages), max_drift);

    std::vector<Line> neighbours;
    if (dice.toss())
        add_tone(neighbours.emplace_back(Line{tracks[0].start_hz + 80, tracks[0].drift_hz_per_s}),
                 dice.spread(1e2, 1e4));
    const Interval dip = troubled_part(dice, bins, 2);
    const Interval dead = troubled_part(dice, bins, 6);
    voltages.filter([&, dip_gain = dice.toss() ? dice.spread(0.1, 0.9) : 1, dead_gain = dice.toss() ? 1e-3 : 1,
                     step_gain = dice.toss() ? dice.spread(0.3, 3) : 1,
                     step = dice.between(4, 5) * bins / 8](double cycles) {
        const double bin = (cycles + 0.5) * bins;
        return (holds(dip, bin) ? dip_gain : 1) * (holds(dead, bin) ? dead_gain : 1) * (bin < step ? 1 : step_gain);
    });
    for (int burst = 0; burst < 2; ++burst)
        if (const double from = dice.between(0, rows - 1); dice.toss()) {
            const Voltages noise(1, voltages.fft_size, seed + 1000);
            const auto gain = static_cast<float>(dice.spread(2, 100));
            for (std::size_t i = 0, count = static_cast<std::size_t>(dice.spread(0.01, 1) * bins); i < count; ++i)
                voltages.samples[static_cast<std::size_t>(from * bins) + i] += gain * noise.samples[i];
        }
    if (const double from = dice.between(0.3, 0.7) * rows; dice.toss())
        voltages.scale(dice.spread(0.5, 2), from);
    if (const std::vector<double> gains = red_gains(voltages.samples.size(), dice); dice.toss())
        std::ranges::transform(
            voltages.samples, gains, voltages.samples.begin(),
            [](std::complex<float> sample, double gain) { return sample * static_cast<float>(gain); });
    if (const double from = std::floor(dice.between(0, rows)); dice.toss())
        voltages.scale(0, from, from + 1);
    check_against_twin(search_drift(MemoryRecording(voltages), max_drift), clean, tracks, neighbours, 0);
}

// The tracks lie within two of the level's blocks of a step, where one spectrum's level is that of the other side.
TEST_CASE("in voltages, weak tracks beside a sheer step keep most of their S/N, on FFTW and on OpenCL", "[slow]") {
    const unsigned seed = GENERATE(range(0U, 20U));
    Dice dice(seed);
    constexpr std::size_t bins = 8192;
    const double rows = std::floor(dice.spread(30, 150));
    const Interval loud{dice.between(-2000, -1000), dice.between(1000, 2000)};
    // Without a window, a much louder band truly leaks into the tracks.
    SearchSettings settings{.window = seed < 10 ? Window::none : Window::hann};
    const double gain = dice.spread(1.15, seed < 10 ? 4 : 100);
    const std::vector<Line> tracks{{loud.low - dice.between(15, 60), -dice.between(0, 20) / rows},
                                   {loud.high + dice.between(60, 150), dice.between(-30, 30) / rows}};
    CAPTURE(seed, rows, loud.low, loud.high, gain);
    Voltages voltages(static_cast<std::size_t>(rows), bins, seed + 1);
    for (const Line& line : tracks)
        voltages.tone(line.start_hz, 20 / std::sqrt(rows), 0, rows, line.drift_hz_per_s);
    const SearchResult clean = search_drift(MemoryRecording(voltages), 1, settings);

    voltages.filter([&](double cycles) { return holds(loud, cycles * bins) ? gain : 1; });
    const Voltages burst(1, bins, seed + 1000); // which has not come through the filter
    for (std::size_t i = 0; i < bins && seed % 2 == 1; ++i)
        voltages.samples[11 * bins + i] += static_cast<float>(10 * gain) * burst.samples[i];
    const SearchResult result = search_drift(MemoryRecording(voltages), 1, settings);
    for (const Line& line : tracks)
        CHECK(snr_of(result, line, 0) > 0.75 * snr_of(clean, line, 0));
    CAPTURE(mismatches(result, {}));
    CHECK(result.candidates.size() == tracks.size());
    settings.execution = on_opencl.execution;
    if (seed % 10 == 1)
        check_same_on_device(result, search_drift(MemoryRecording(voltages), 1, settings));
}

TEST_CASE("spectra that a burst of noise fills lose their weight, on FFTW and on OpenCL", "[slow]") {
    const Line line{300.4, -0.8};
    Voltages voltages(64, 4096);
    voltages.tone(line.start_hz, 10, 0, 64, line.drift_hz_per_s);
    const double clean = snr_of(search_drift(MemoryRecording(voltages), 1), line, 0);
    const Voltages burst(15, 4096, 2);
    for (std::size_t i = 0; i < burst.samples.size(); ++i)
        voltages.samples[20 * 4096 + i] += 10.0F * burst.samples[i];
    voltages.filter([](double cycles) { return cycles < -0.3 ? 1 + cycles : holds({0.2, 0.24}, cycles) ? 0.05 : 2; });
    const SearchResult result = search_drift(MemoryRecording(voltages), 1);
    CHECK(snr_of(result, line, 0) == Approx(clean * std::sqrt(49.0 / 64)).epsilon(0.05)); // not 49 / 64
    CHECK_CONTAINS(result.warnings.at(0), "23% down-weighted");
    const SearchResult on_device = search_drift(MemoryRecording(voltages), 1, on_opencl);
    CHECK(on_device.device != "FFTW");
    CHECK(snr_of(on_device, line, 0) == Approx(snr_of(result, line, 0)).epsilon(1e-4));
}

TEST_CASE("a bright, wide track has its S/N and its bandwidth in a narrow file too") {
    const unsigned seed = GENERATE(range(0U, 16U));
    Dice dice(seed);
    const double bins = std::floor(dice.spread(128, 700));
    const double width = dice.between(5, bins / 18);
    const double drift = dice.between(-1, 1) * bins / 60;
    const double peak = dice.spread(5, 500);
    CAPTURE(seed, bins, width, drift, peak);
    const auto found_in = [&](double all_bins) {
        const SearchResult result =
            Sky(16, static_cast<std::size_t>(all_bins), 100, seed)
                .track({all_bins / 2 - 8 * drift, drift}, 3 * width,
                       [&](double distance) { return peak * std::exp2(-std::pow(2 * distance / width, 2)); })
                .searched(12);
        REQUIRE(result.candidates.size() == 1);
        CHECK(result.warnings.empty());
        return result.candidates[0];
    };
    const Candidate narrow = found_in(bins);
    CHECK(*narrow.snr > 0.85 * *found_in(8192).snr);
    CHECK(*narrow.drift_hz_per_s == Approx(drift).margin(0.1));
    if (width > 3 * std::abs(drift))
        CHECK(narrow.bandwidth_hz.value() == Approx(width).epsilon(0.15));
}

TEST_CASE("a bright carrier with sidebands keeps its power in a short FFT") {
    Voltages voltages(100, 64);
    voltages.tone(0, 500);
    for (int bin = 6; bin < 12; ++bin)
        voltages.tone(bin + 0.1 * bin, 5).tone(-bin - 0.1 * bin, 5);
    CHECK(track_near(search_drift(MemoryRecording(voltages), 0.1), 0).power == Approx(500).epsilon(0.25));
}

TEST_CASE("flat-topped signals of any width have the drift of their edges") {
    const unsigned seed = GENERATE(range(0U, 4U));
    Dice dice(seed);
    Sky sky(16, 65536, 100, seed);
    const auto add_flat = [&](Line line, double width) {
        sky.track(line, width, [=, top = dice.spread(0.5, 100)](double distance) {
            return top / (1 + std::pow(2 * distance / width, 20));
        });
    };
    for (int i = 1; i < 15; ++i)
        add_flat({4000 * i + dice.between(0, 64), 0}, 4 * std::pow(1.5, i));
    const Line moving{62000, dice.between(0.4, 1)};
    add_flat(moving, 40);
    const SearchResult result = sky.searched(26);
    CAPTURE(seed, mismatches(result, {}));
    CHECK(result.candidates.size() >= 8);
    for (const Candidate& found : result.candidates)
        CHECK(is_flagged(found, Flag::zero_drift) == (found.frequency_hz < sky_hz + 61000));
    CHECK(*track_near(result, sky_hz + 62000).drift_hz_per_s == Approx(moving.drift_hz_per_s).margin(0.08));
    CHECK(track_near(result, sky_hz + 62000).bandwidth_hz.value() == Approx(40).epsilon(0.1));
}

TEST_CASE("what is dead, masked or far down-weighted is not called searched") {
    const SearchResult result =
        Sky(16, 32768, 400, 1)
            .each([](double value, double, double bin) {
                return bin < 8192 ? 1 + 4 * (value - 1) : holds({12000, 16096}, bin) ? 0 : value;
            })
            .searched(2, {.selection = {.mask_hz = {{sky_hz + 20000, sky_hz + 22048}}}});
    const drift::Outcome& outcome = result.outcomes.at<drift::Outcome>();
    CHECK(result.candidates.empty());
    REQUIRE(outcome.bands_hz.size() == 3);
    const std::array<Interval, 3> expected{{{8192, 12000}, {16096, 20000}, {22048, 32768}}};
    for (std::size_t i = 0; i < expected.size(); ++i) {
        CHECK(outcome.bands_hz[i].low - sky_hz == Approx(expected[i].low).margin(i == 0 ? 600 : 8));
        CHECK(outcome.bands_hz[i].high - sky_hz == Approx(expected[i].high).margin(8));
    }
    CHECK(outcome.share.dead / outcome.share.all == Approx(0.125));
    CHECK(outcome.share.masked / outcome.share.all == Approx(0.0625).epsilon(0.01));
    CHECK(outcome.share.lowered / outcome.share.all == Approx(0.25 * 15 / 16).epsilon(0.08));
    CHECK_CONTAINS(result.warnings.at(0), "the drift search covered only 5");
}

TEST_CASE("a track at the end of the searched drift rates is flagged") {
    const SearchResult result =
        Sky(16, 8192, 100, 1).narrow_track({2000, -3.05}, 60).narrow_track({6000, 2.7}, 60).searched(3);
    CHECK(track_near(result, sky_hz + 2000).flags == std::vector{Flag::edge});
    CHECK(track_near(result, sky_hz + 6000).flags.empty());
}

TEST_CASE("a part of stored spectra that scatters more gives no peaks either") {
    Sky sky(64, 16384, 100, 1);
    sky.each([](double value, double row, double bin) {
        return (bin < 4096 || row == 30 ? 2 * value - 1 : value) + (bin == 9000 ? 0.12 : 0);
    });
    const std::string header = fil_header({{"nchans", 16384}, {"nbits", 32}});
    const SearchResult result = search(*Scratch().open("sky.fil", header + bytes_of(sky.values)), {});
    CHECK(result.noise.value().gamma_shape == Approx(100).epsilon(0.05));
    CHECK(listed(result) == "line 991000");
}

} // namespace
} // namespace ozma::test
