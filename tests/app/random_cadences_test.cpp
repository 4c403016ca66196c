// Whole cadences with signals and troubles drawn at random, in spectra like Breakthrough Listen's finest.
#include "pipeline/core/number.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/writers.hpp"

#include <fmt/core.h>

#include <numbers>
#include <random>

namespace ozma::test {
namespace {

// Frequencies are in bins from the top of the band, and times in seconds from the first scan's start.
class RandomCadence {
public:
    static constexpr std::size_t scans = 6;
    static constexpr std::size_t rows = 16;
    static constexpr std::size_t slot_bins = 2048; // each signal has so many to itself
    static constexpr double bin_hz = 2.8;
    static constexpr double top_hz = 1.5e9;
    static constexpr double row_s = 18;
    static constexpr double scan_s = rows * row_s;
    static constexpr double middle_s = 940;

    using Curve = std::function<double(double)>;

    RandomCadence(unsigned seed, std::size_t slots) : random_(seed), bins_(slots * slot_bins) {
        gamma_shape_ = evenly_in_log(20, 200);
        std::gamma_distribution<float> noise(static_cast<float>(gamma_shape_), static_cast<float>(1 / gamma_shape_));
        for (std::size_t scan = 0; scan < scans; ++scan) {
            starts_s_.at(scan) = scan == 0 ? 0 : starts_s_.at(scan - 1) + scan_s + evenly(10, 60);
            values_.at(scan).resize(rows * bins_);
            std::ranges::generate(values_.at(scan), [&] { return noise(random_); });
        }
    }

    double evenly(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }
    double evenly_in_log(double low, double high) { return std::exp(evenly(std::log(low), std::log(high))); }
    double sign() { return evenly(0, 1) < 0.5 ? -1 : 1; }
    [[nodiscard]] double start_s(std::size_t scan) const { return starts_s_.at(scan); }

    [[nodiscard]] double rate_in(std::size_t scan, const Curve& curve) const {
        return (curve(start_s(scan) + scan_s) - curve(start_s(scan))) / scan_s;
    }
    [[nodiscard]] double cell_in(std::size_t scan, const Curve& curve) const {
        return std::max(1.0, std::abs(rate_in(scan, curve)) * row_s);
    }

    /// A straight track would get about this S/N.
    void add(std::size_t scan, const Curve& curve, double snr) {
        constexpr std::size_t steps = 64;
        constexpr double skirt_bins = 24;
        const double power = 1.25 * snr * std::sqrt(cell_in(scan, curve) / (gamma_shape_ * rows)) / steps;
        for (std::size_t step = 0; step < rows * steps; ++step) {
            const double place = curve(start_s(scan) + (to_double(step) + 0.5) / steps * row_s);
            const double lobe = std::pow(std::sin(std::numbers::pi * place) / std::numbers::pi, 2);
            const auto index = [&](double bin) {
                return static_cast<std::size_t>(std::clamp(bin, 0.0, to_double(bins_)));
            };
            for (std::size_t bin = index(place - skirt_bins); bin < index(place + skirt_bins); ++bin)
                values_.at(scan)[step / steps * bins_ + bin] +=
                    static_cast<float>(power * lobe / std::pow(to_double(bin) - place, 2));
        }
    }

    /// Gives each scan a loud spectrum and a step in gain, and searches it.
    void search(const Scratch& folder) {
        for (std::size_t scan = 0; scan < scans; ++scan) {
            const auto some_row = [&] { return static_cast<std::size_t>(evenly(0, rows)); };
            const std::size_t loud_row = some_row();
            const std::size_t step_row = some_row();
            const double loudness = evenly_in_log(1, 30);
            const double gain = evenly_in_log(0.5, 2);
            std::vector<float>& values = values_.at(scan);
            for (std::size_t i = 0; i < values.size(); ++i)
                values[i] *=
                    static_cast<float>((i / bins_ == loud_row ? loudness : 1) * (i / bins_ >= step_row ? gain : 1));
            folder.write(fmt::format("{}.fil", scan),
                         fil_header({{"nchans", static_cast<std::int32_t>(bins_)}, {"nbits", 32}},
                                    {{"fch1", top_hz / 1e6},
                                     {"foff", -bin_hz / 1e6},
                                     {"tsamp", row_s},
                                     {"tstart", 60000 + start_s(scan) / 86400}}) +
                             bytes_of(values));
            succeed(folder, fmt::format("search {0}.fil --search drift --max-drift 3 --pictures 0 -o {0}", scan));
        }
    }

    /// A steady drift, and with `orbits` a circular orbit of 1.5 to 10 days that leaves that drift in the middle.
    Curve signal(std::size_t slot, bool orbits) {
        const double middle = (to_double(slot) + 0.5) * slot_bins + evenly(0, 1);
        const double rate = sign() * evenly_in_log(0.005, 0.3);
        const double turn = 2 * std::numbers::pi / (86400 * evenly_in_log(1.5, 10));
        const double swing = orbits ? sign() * evenly(30e3, 80e3) / 3e8 * top_hz / bin_hz : 0;
        return [=](double t) { return middle + rate * (t - middle_s) + swing * (std::cos(turn * (t - middle_s)) - 1); };
    }

    static std::size_t slot_of(const Row& event) {
        return static_cast<std::size_t>((top_hz - number(event, "frequency_hz")) / bin_hz) / slot_bins;
    }

private:
    std::mt19937 random_;
    std::size_t bins_;
    double gamma_shape_ = 0;
    std::array<double, scans> starts_s_{};
    std::array<std::vector<float>, scans> values_;
};

enum class InOffScans : std::uint8_t { nothing, crossers, neighbour, under_threshold, wanderer };

void add_signal(RandomCadence& cadence, std::size_t slot, bool orbits, InOffScans trouble) {
    const RandomCadence::Curve curve = cadence.signal(slot, orbits);
    const double snr = cadence.evenly_in_log(orbits ? 25 : 14, 400);
    const double beside =
        cadence.sign() * cadence.evenly(8, 20) * std::max(cadence.cell_in(0, curve), cadence.cell_in(5, curve));
    for (std::size_t scan = 0; scan < RandomCadence::scans; ++scan) {
        const double start_s = cadence.start_s(scan);
        const double cell = cadence.cell_in(scan, curve);
        if (trouble == InOffScans::neighbour)
            cadence.add(
                scan, [&](double t) { return curve(t) + beside; }, snr);
        if (scan % 2 == 0) {
            cadence.add(scan, curve, snr);
        } else if (trouble == InOffScans::under_threshold) {
            cadence.add(scan, curve, cadence.evenly(5, 6));
        } else if (trouble == InOffScans::crossers) { // some are too faint or too fast for the search
            const double when_s = start_s + cadence.evenly(0.25, 0.75) * RandomCadence::scan_s;
            const double side = cadence.sign();
            const double rate =
                cadence.rate_in(scan, curve) + side * cadence.evenly_in_log(14 * cell / RandomCadence::scan_s, 2);
            cadence.add(
                scan, [&](double t) { return curve(when_s) + rate * (t - when_s); }, cadence.evenly_in_log(4, 2000));
        } else if (trouble == InOffScans::wanderer) {
            const double offset = cadence.sign() * cadence.evenly(4, 9) * cell;
            const double swing = cadence.evenly(0, 3) * cell;
            const double turn = cadence.evenly(2, 7) / RandomCadence::scan_s;
            cadence.add(
                scan, [&](double t) { return curve(t) + offset + swing * std::sin(turn * t); }, snr);
        }
    }
}

std::vector<Row> random_events(const Scratch& folder, const std::string& options = "") {
    return read_csv(folder.write("events.csv", succeed(folder, "cadence 0 1 2 3 4 5 " + options).out));
}

TEST_CASE("in random cadences, each ON-only signal is one event, and no other signal is", "[slow]") {
    constexpr std::size_t slots = 20;
    for (unsigned seed = 1; seed <= 8; ++seed) {
        const Scratch folder;
        RandomCadence cadence(seed, slots);
        const auto trouble_in = [](std::size_t slot) { return static_cast<InOffScans>(slot % 5); };
        const auto orbits_in = [&](std::size_t slot) {
            return slot % 2 == 1 && trouble_in(slot) != InOffScans::neighbour;
        };
        for (std::size_t slot = 0; slot < slots; ++slot)
            add_signal(cadence, slot, orbits_in(slot), trouble_in(slot));
        cadence.search(folder);
        const std::vector<Row> events = random_events(folder, "--rejected no.csv");
        for (std::size_t slot = 0; slot < slots; ++slot) {
            INFO("seed " << seed << ", slot " << slot << "\n" << read_file(folder / "no.csv"));
            CHECK(std::ranges::count(events, slot, RandomCadence::slot_of) ==
                  (trouble_in(slot) < InOffScans::under_threshold ? 1 : 0));
        }
    }
}

TEST_CASE("in a crowded cadence, an orbit is linked and unrelated tracks are not") {
    constexpr std::size_t slots = 8;
    std::size_t by_chance = 0;
    for (unsigned seed = 1; seed <= 3; ++seed) {
        const Scratch folder;
        RandomCadence cadence(seed, slots);
        add_signal(cadence, 0, true, InOffScans::nothing);
        for (std::size_t track = 0; track < 3 * 50; ++track) {
            const std::size_t scan = track % 3 * 2;
            const double start = cadence.evenly(1.2, slots - 0.1) * RandomCadence::slot_bins;
            const double rate = cadence.evenly(-0.2, 0.2);
            cadence.add(
                scan, [&](double t) { return start + rate * (t - cadence.start_s(scan)); },
                cadence.evenly_in_log(12, 100));
        }
        cadence.search(folder);
        const std::vector<Row> events = random_events(folder);
        REQUIRE(events.size() == 1);
        CHECK(RandomCadence::slot_of(events[0]) == 0);
        by_chance += random_events(folder, "--min-on 2").size() - 1;
    }
    CHECK(by_chance <= 2); // about 0.5 are expected
}

} // namespace
} // namespace ozma::test
