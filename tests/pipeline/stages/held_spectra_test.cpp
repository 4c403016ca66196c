#include "pipeline/stages/spectra/held_spectra.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"
#include "tests/support/program.hpp"
#include "tests/support/writers.hpp"

#include <random>
#include <utility>

namespace ozma::test {
namespace {

// All that can be asked of some held spectra.
struct HeldAnswers {
    HeldAnswers(const Backend& backend, const SpectraSpec& spec, const HeldShape& shape, std::span<const float> samples,
                std::span<const std::uint32_t> frames, std::span<const float> factors, std::span<const float> weights)
        : sums(shape.row_size()), contrasts(shape.row_size()) {
        SampleBuffer buffer(backend, spec.buffer_bytes());
        std::ranges::copy(std::as_bytes(samples), buffer.to_fill().begin());
        buffer.mark_filled(spec.buffer_bytes());
        SpectraStages stages(backend, spec, Checks::all);
        const std::unique_ptr<SpectraStage> stage = stages.make(buffer);
        HeldSpectraMaker maker(backend, spec, shape, Checks::all);
        const std::unique_ptr<HeldSpectra> held = maker.make(*stage, buffer);
        REQUIRE(held->hold(frames) == frames.size());

        std::ranges::copy(held->amplitudes(), std::back_inserter(amplitudes));
        held->add_up(factors, sums);
        held->add_contrasts(factors, 0.8F, contrasts);
        const std::vector<float> limits(shape.subbands(), 6 + 3 * static_cast<float>(shape.polarizations));
        held->set_limits(weights, limits);
        for (const HighestBin& own : held->highest_bins())
            highest.emplace_back(own.bin, own.width);
        held->fetch(excerpts_around(shape, held->crossed_chunks(factors, 1), 300),
                    [&](const Excerpt& excerpt, std::span<const float> powers) {
                        for (const auto [first, end] : excerpt.bins) {
                            places.push_back({excerpt.spectrum, excerpt.subband, first, end});
                            for (std::size_t at = 0; at < powers.size(); at += shape.bins)
                                values.insert(values.end(), &powers[at + first], powers.data() + at + end);
                        }
                    });
    }

    std::vector<float> amplitudes;
    std::vector<float> sums;
    std::vector<float> contrasts;
    std::vector<std::pair<std::size_t, std::size_t>> highest;
    std::vector<std::array<std::size_t, 4>> places;
    std::vector<float> values;
};

TEST_CASE("a device measures held spectra and cuts excerpts from them as the host does", "[slow]") {
    const Backend device = Backend::on(test_device());
    std::size_t excerpts = 0;
    for (unsigned seed = 0; seed < 16; ++seed) {
        std::mt19937 random(seed);
        const bool is_stored = seed % 4 != 0;
        const std::size_t bins = is_stored ? 8 + random() % (seed % 2 == 0 ? 300 : 40000) : 2048;
        const HeldShape shape{is_stored ? 1U : 4U, is_stored ? 1U : 2U, bins, std::min<std::size_t>(bins / 4, 32)};
        const SpectraSpec spec{
            .transform = {.size = is_stored ? 1 : bins, .format = fft::cf32, .streams = shape.streams},
            .band = {0, bins},
            .buffer_frames = is_stored ? 60U : 16U,
            .max_rows = 16,
            .is_stored = is_stored};
        const auto drawn = [&](std::size_t count, auto distribution) {
            std::vector<float> values(count);
            std::ranges::generate(values, [&] { return distribution(random); });
            return values;
        };
        const std::size_t floats = spec.buffer_bytes() / sizeof(float);
        const std::vector<float> samples = is_stored ? drawn(floats, std::exponential_distribution<float>())
                                                     : drawn(floats, std::normal_distribution<float>(0, 1.0F / 64));
        std::vector<std::uint32_t> frames;
        for (std::uint32_t frame = 0; frame < spec.buffer_frames; frame += 1 + static_cast<std::uint32_t>(random() % 3))
            frames.push_back(frame);
        const std::uniform_real_distribution<float> near_one(0.7F, 1.3F);
        const std::vector<float> factors =
            drawn(seed % 3 == 0 ? 0 : frames.size() * shape.streams * shape.parts, near_one);
        const std::vector<float> weights = drawn(shape.row_size(), near_one);
        CAPTURE(seed, bins);

        const HeldAnswers expected({}, spec, shape, samples, frames, factors, weights);
        const HeldAnswers found(device, spec, shape, samples, frames, factors, weights);
        const auto are_near = [](float a, float b) { return std::abs(a - b) <= 1e-4F * (1 + b); };
        CHECK(std::ranges::equal(found.amplitudes, expected.amplitudes, are_near));
        CHECK(std::ranges::equal(found.sums, expected.sums, are_near));
        CHECK(std::ranges::equal(found.contrasts, expected.contrasts, are_near));
        CHECK((found.highest == expected.highest));
        CHECK((found.places == expected.places));
        CHECK(std::ranges::equal(found.values, expected.values, are_near));
        excerpts += found.places.size();
    }
    CHECK(excerpts > 100);
}

TEST_CASE("an excerpt reaches as far as is asked from every bin of a crossed chunk, round the band's ends too") {
    std::mt19937 random(1);
    for (int turn = 0; turn < 200; ++turn) {
        const HeldShape shape{1, 1, 1 + random() % 12000, 1};
        const std::size_t reach = random() % 1500;
        const std::size_t bin = turn % 2 == 0 ? random() % shape.bins : (shape.bins - 1) * (random() % 2);
        std::vector<std::uint32_t> crossed(2 * shape.chunk_words());
        const std::size_t chunk = bin / shape.chunk_bins();
        crossed[shape.chunk_words() + chunk / 32] = 1U << chunk % 32;
        const std::vector<Excerpt> excerpts = excerpts_around(shape, crossed, reach);
        CAPTURE(shape.bins, reach, bin);
        REQUIRE(excerpts.size() == 1);
        CHECK(excerpts[0].spectrum == 1);
        std::vector<bool> is_known(shape.bins);
        for (const auto [first, end] : excerpts[0].bins)
            std::fill_n(is_known.begin() + static_cast<std::ptrdiff_t>(first), end - first, true);
        bool has_all = true;
        for (std::size_t step = 0; step <= std::min(reach, shape.bins); ++step)
            has_all =
                has_all && is_known[(bin + step) % shape.bins] && is_known[(bin + shape.bins - step) % shape.bins];
        CHECK(has_all);
        CHECK(std::cmp_less_equal(std::ranges::count(is_known, true), 2 * reach + 5 * shape.chunk_bins()));
    }
}

TEST_CASE("a device that skips any of the kernels for held spectra or for evening is caught", "[slow]") {
    constexpr std::size_t bins = 8192;
    std::mt19937 random(1);
    std::normal_distribution<float> noise;
    std::vector<float> values(48 * bins);
    // A step in the band, with more scatter above it; one loud spectrum; and a spike in every spectrum.
    for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = (i % bins < 5000 ? 100 + 3 * noise(random) : 200 + 12 * noise(random)) *
                    (i / bins == 7 ? 3.0F : 1.0F) * (i % bins == i / bins * 100 + 50 ? 3.0F : 1.0F);
    const Scratch folder;
    folder.write("a.fil", fil_header({{"nchans", static_cast<int>(bins)}, {"nbits", 32}}) + bytes_of(values));
    const std::string kernel =
        GENERATE("part_amplitudes", "sum_scaled", "sum_contrasts", "find_highest_bins", "mark_crossed_chunks",
                 "gather_chunks", "measure_stretches", "even_stretches", "none");
    const Outcome outcome = run_ozma(folder, "search a.fil --device opencl --pictures 0 -o out",
                                     "LD_PRELOAD=" OZMA_FAULTY_DRIVER " OZMA_SKIPPED_KERNEL=" + kernel);
    INFO(kernel << ": " << outcome.err);
    CHECK((outcome.err.find("disagrees with FFTW") == std::string::npos) == (kernel == "none"));
    CHECK(outcome.status == 0);
}

} // namespace
} // namespace ozma::test
