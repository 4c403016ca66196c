// A periodic source's picture must be sharp and straight at its true parameters, and its curves must lead to them.
#include "pipeline/pictures/canvas.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/panels.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/troubled.hpp"

#include <atomic>

namespace ozma::test {
namespace {

constexpr double light_speed = 299792458;
constexpr std::size_t fold_spectra = 32768;
constexpr double fold_s = 1e-3 * fold_spectra;

// A pulsar in a Dynamic of `fold_spectra`.
struct Orbiting {
    double period_s = 0;
    double duty = 0; // at half height
    double dm = 0;
    double snr = 0;
    double accel = 0;
    double jerk = 0;

    // The acceleration that puts the first and the last pulse so many turns late.
    [[nodiscard]] double accel_for(double turns) const { return turns * 8 * light_speed * period_s / fold_s / fold_s; }
    [[nodiscard]] double turns_at(double time_s) const {
        const double t = time_s - fold_s / 2;
        return (t - accel * t * t / (2 * light_speed) - jerk * t * t * t / (6 * light_speed)) / period_s;
    }
    [[nodiscard]] double first_s() const { return 0.37 * period_s; }

    void add_to(Dynamic& spectra, IndexRange channels) const {
        const double squares = 0.7526 * duty - std::pow(1.0645 * duty, 2); // the Gaussian's variance over a turn
        const double height = snr / std::sqrt(squares * to_double(fold_spectra * channels.size()));
        for (std::size_t channel = channels.first; channel < channels.end; ++channel) {
            const double late_s = 4148.808 * dm * (std::pow(1500 - 2 * to_double(channel), -2) - std::pow(1500, -2));
            spectra.add({0, fold_spectra}, {channel, channel + 1}, [&](std::size_t spectrum) {
                const double turns = turns_at(1e-3 * (to_double(spectrum) + 0.5) - late_s) - turns_at(first_s());
                return height * std::exp2(-4 * std::pow(std::remainder(turns, 1) / duty, 2));
            });
        }
    }

    [[nodiscard]] Candidate row() const {
        return {.kind = Kind::periodic,
                .time_s = first_s(),
                .dm = dm,
                .width_s = duty * period_s,
                .period_s = period_s,
                .snr = snr,
                .accel_m_s2 = accel,
                .jerk_m_s3 = jerk,
                .search = "pulse"};
    }
};

// Counts what is read from a recording.
class Metered : public Recording {
public:
    explicit Metered(const Recording& source) : source_(source) { info = source.info; }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        bytes += request.buffers.front().size();
        return source_.read(request);
    }

    mutable std::atomic<std::size_t> bytes = 0;

private:
    const Recording& source_;
};

// Pictures rows as if a search had found them.
struct Folder {
    explicit Folder(const Recording& source)
        : recording(source), result(search_pulses(source, {.dm_max = 0, .keep_interference = true})) {}

    std::vector<Picture> pictures(std::vector<Candidate> rows, const ExecutionOptions& execution = {}) {
        result.candidates = std::move(rows);
        recording.bytes = 0;
        return pictures_of(result, recording, {.searches = {"pulse"}, .execution = execution}, std::nullopt);
    }

    Metered recording;
    SearchResult result;
};

Picture folded(const Dynamic& spectra, const Candidate& row) {
    return Folder(*Scratch().open("a.fil", spectra.fil())).pictures({row}).at(0);
}

double value_at(const Panel& curve, double x) {
    return curve.values.at(curve.x.nearest_cell(x));
}

// The curve is near its top at the truth, and far lower at its ends.
void check_curve(const Picture& picture, const std::string& title, double truth, Interval snr) {
    INFO(title);
    const Panel& curve = panel_in(picture, title);
    CHECK(top_of(curve).x == Approx(truth).margin((curve.x.end() - curve.x.first) / 10));
    CHECK(value_at(curve, truth) > snr.low);
    CHECK(top_of(curve).value < snr.high);
    CHECK(std::max(curve.values.front(), curve.values.back()) < 0.7 * top_of(curve).value);
}

// The share of an image's rows with data at phase 0 that are brightest within the pulse.
double share_in_pulse(const Picture& picture, const std::string& title, double duty) {
    const Panel& image = panel_in(picture, title);
    double rows = 0;
    double right = 0;
    for (std::size_t row = 0; row < image.y.value().cells; ++row)
        if (!std::isnan(image.values[row * image.x.cells + image.x.nearest_cell(0)])) {
            ++rows;
            right += std::abs(top_of(image, row).x) < 0.6 * duty + image.x.step / 2 ? 1 : 0;
        }
    return right / rows;
}

void check_fold(const Picture& picture, const Orbiting& pulsar, bool has_band, double kept) {
    const Interval snr{kept * pulsar.snr, 1.15 * pulsar.snr};
    CHECK(top_of(panel_in(picture, "Folded profile")).x == Approx(0).margin(pulsar.duty / 2));
    CHECK(share_in_pulse(picture, "Phase and time", pulsar.duty) >= kept);
    check_curve(picture, "S/N and period", 0, snr);
    check_curve(picture, "S/N and acceleration", pulsar.accel, snr);
    CHECK(picture.panels.size() == (has_band ? 6 : 4));
    if (has_band) {
        CHECK(share_in_pulse(picture, "Phase and frequency", pulsar.duty) >= kept);
        check_curve(picture, "S/N and DM", pulsar.dm, snr);
    }
}

TEST_CASE("a fold is sharp and straight at any period, acceleration and jerk") {
    const unsigned seed = GENERATE(range(0U, 16U));
    Draws draws(seed);
    const std::size_t channels = std::array<std::size_t, 4>{1, 17, 32, 70}[draws.below(4)];
    const std::array ends{0.004, 0.00413, fold_s / 4};
    Orbiting pulsar{.period_s = seed < ends.size() ? ends.at(seed) : draws.by_ratio(0.004, fold_s / 4), .snr = 80};
    pulsar.duty = std::max(draws.by_ratio(0.01, 0.2), 1.5e-3 / pulsar.period_s);
    pulsar.dm = channels > 1 ? draws.between(0, 500) : 0;
    const double turns = std::min(5.0, 0.01 * fold_s / pulsar.period_s);
    pulsar.accel = seed == 0 ? 0 : pulsar.accel_for(turns * draws.between(-1, 1));
    pulsar.jerk = seed == 0 ? 0 : pulsar.accel_for(turns * draws.between(-1, 1)) * 6 / fold_s;
    CAPTURE(seed, channels, pulsar.period_s, pulsar.duty, pulsar.dm, pulsar.accel, pulsar.jerk);
    Dynamic spectra(fold_spectra, channels, seed);
    pulsar.add_to(spectra, {0, channels});
    const Picture picture = folded(spectra, pulsar.row());
    check_fold(picture, pulsar, channels > 1, 0.8);
    CHECK(picture.caption.find("baseline") == std::string::npos);
}

TEST_CASE("a fold's curves lead from a wrong DM, period or acceleration to the truth") {
    Orbiting pulsar{.period_s = 0.0937, .duty = 0.05, .dm = 120, .snr = 60};
    pulsar.accel = pulsar.accel_for(2);
    Dynamic spectra(fold_spectra, 64);
    pulsar.add_to(spectra, {0, 64});
    std::vector rows(4, pulsar.row());
    const double longer_s = 0.15 * pulsar.period_s * pulsar.period_s / fold_s;
    *rows[0].dm += 35;
    *rows[1].period_s += longer_s;
    *rows[2].accel_m_s2 -= pulsar.accel_for(0.15);
    rows[3].accel_m_s2.reset();
    const std::vector<Picture> pictures = Folder(*Scratch().open("a.fil", spectra.fil(true))).pictures(rows);
    CHECK(top_of(panel_in(pictures.at(0), "S/N and DM")).x == Approx(120).margin(6));
    CHECK(top_of(panel_in(pictures.at(1), "S/N and period")).x == Approx(-longer_s).epsilon(0.15));
    CHECK(top_of(panel_in(pictures.at(2), "S/N and acceleration")).x ==
          Approx(pulsar.accel).margin(pulsar.accel_for(0.02)));
    CHECK(top_of(panel_in(pictures.at(3), "S/N and period")).value < 20);
    CHECK(pictures[3].panels.size() == 5);
}

TEST_CASE("a fold stands out from bad channels, red noise and bursts") {
    const std::size_t channels = GENERATE(1U, 128U);
    const Orbiting pulsar{
        .period_s = GENERATE(0.0213, 0.317, 2.9), .duty = 0.05, .dm = channels > 1 ? 150.0 : 0, .snr = 70};
    CAPTURE(channels, pulsar.period_s);
    Draws draws(1);
    Dynamic spectra(fold_spectra, channels);
    pulsar.add_to(spectra, {0, channels});
    const double band_noise = 1 / std::sqrt(to_double(channels));
    std::vector<double> level{0};
    while (level.size() < fold_spectra)
        level.push_back(level.back() + band_noise * (0.005 * draws.normal() + 1e-3));
    spectra.add({0, fold_spectra}, {0, channels}, [&](std::size_t spectrum) { return level[spectrum]; });
    for (int burst = 0; burst < 8; ++burst) {
        const std::size_t first = draws.below(fold_spectra - 5);
        spectra.add({first, first + 5}, {0, channels}, [&](std::size_t) { return 300 * band_noise; });
    }
    for (std::size_t channel = 5; channel < channels; channel += 16) {
        const double rate = draws.by_ratio(1e-3, 0.3);
        spectra.add({0, fold_spectra}, {channel, channel + 1},
                    [&](std::size_t spectrum) { return std::sin(rate * to_double(spectrum)) > 0.5 ? 30 : 0; });
    }
    const Picture picture = folded(spectra, pulsar.row());
    check_fold(picture, pulsar, channels > 1, 0.65);
    const Panel& profile = panel_in(picture, "Folded profile");
    for (std::size_t bin = 0; bin < profile.x.cells; ++bin)
        if (std::abs(profile.x.middle(bin)) > 2 * pulsar.duty)
            CHECK(std::abs(profile.values[bin]) < 6);
}

TEST_CASE("undispersed bursts do not draw a fold's DM towards 0") {
    const Orbiting pulsar{.period_s = 0.0893, .duty = 0.05, .dm = 150, .snr = 16};
    Draws draws(1);
    Dynamic spectra(fold_spectra, 128);
    pulsar.add_to(spectra, {0, 128});
    for (int burst = 0; burst < 8; ++burst) { // at one phase, and too weak to stand out in a strip
        const auto first = static_cast<std::size_t>(89.3 * to_double(draws.below(360)));
        spectra.add({first, first + 15}, {0, 128}, [](std::size_t) { return 3; });
    }
    const Picture picture = folded(spectra, pulsar.row());
    const Panel& curve = panel_in(picture, "S/N and DM");
    CHECK(top_of(curve).x == Approx(150).margin(10));
    CHECK(top_of(curve).value == Approx(16).epsilon(0.25));
    CHECK(curve.values.front() < 0.8 * top_of(curve).value);
}

TEST_CASE("a fold shows interference in the one channel that has it, and noise as noise") {
    const Orbiting blinking{.period_s = 0.123, .duty = 0.1, .snr = 300};
    Dynamic spectra(fold_spectra, 128);
    blinking.add_to(spectra, {50, 51});
    const std::vector<Picture> pictures =
        Folder(*Scratch().open("a.fil", spectra.fil())).pictures({blinking.row(), Orbiting{0.777, 0.02, 80, 20}.row()});
    const Top top = top_of(panel_in(pictures.at(0), "Phase and frequency"));
    CHECK(top.y == Approx(1400e6).margin(8e6));
    CHECK(top.value > 10);
    for (const char* const title : {"Folded profile", "Phase and time", "Phase and frequency"}) {
        pictures::Cell squares;
        for (const float value : panel_in(pictures.at(1), title).values)
            squares += std::isnan(value) ? pictures::Cell{} : pictures::Cell{value * value, 1};
        CHECK(std::sqrt(squares.mean()) == Approx(1).margin(0.15));
    }
}

TEST_CASE("folds share one reading of stored spectra, and are the same with any number of threads") {
    const Orbiting pulsar{.period_s = 0.0937, .duty = 0.05, .dm = 120, .snr = 60};
    Dynamic spectra(fold_spectra, 64);
    pulsar.add_to(spectra, {0, 64});
    const auto recording = Scratch().open("a.fil", spectra.fil());
    const double bytes = to_double(recording->info.group_bytes(fold_spectra));
    Folder folder(*recording);
    std::vector rows(default_pictures, pulsar.row());
    for (std::size_t i = 1; i < rows.size(); ++i)
        *rows[i].period_s *= 1 + to_double(i);
    const std::vector<Picture> together = folder.pictures(rows, {.threads = 3});
    REQUIRE(together.size() == default_pictures);
    CHECK(to_double(folder.recording.bytes.load()) == Approx(bytes).epsilon(0.1));
    CHECK(folder.pictures(rows, {.threads = 1}).at(0).panels.at(1).values == together[0].panels.at(1).values);

    ExecutionOptions little{.threads = 1};
    little.memory_bytes = 100'000'000;
    const std::vector<Picture> apart = folder.pictures(rows, little);
    REQUIRE(apart.size() == default_pictures);
    CHECK(to_double(folder.recording.bytes.load()) > 2 * bytes);
    check_fold(apart[0], pulsar, true, 0.8);
}

TEST_CASE("an accelerated pulsar in voltages is folded") {
    const Tuning tuning{.sideband = GENERATE(Sideband::upper, Sideband::lower)};
    const double duration_s = 4 * 32768 / tuning.rate_hz;
    const double period_s = 3001.7 / tuning.rate_hz;
    const double accel = 4 * light_speed * period_s / duration_s / duration_s; // half a turn
    std::vector<Dispersed> pulses;
    for (int turn = -19; turn < 20; ++turn) { // the root of t - a t^2 / 2c = turn * period
        const double t = light_speed / accel * (1 - std::sqrt(1 - 2 * accel / light_speed * turn * period_s));
        pulses.push_back({150, (duration_s / 2 + t) * tuning.rate_hz, 150, 150});
    }
    MemoryRecording recording(with_pulses(Voltages(4), pulses, tuning));
    tuning.describe(recording.info);
    const double snr = std::sqrt(39.0 * 150);
    Candidate row = Orbiting{period_s, 0.05, 150, snr, accel}.row();
    row.time_s = pulses.front().time / tuning.rate_hz;
    check_fold(Folder(recording).pictures({row}).at(0), {period_s, 0.05, 150, snr, accel}, true, 0.7);
}

} // namespace
} // namespace ozma::test
