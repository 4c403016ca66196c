#include "pipeline/run/driver.hpp"
#include "pipeline/stages/spectra/stored_spectra.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"
#include "tests/support/files.hpp"
#include "tests/support/program.hpp"
#include "tests/support/writers.hpp"

#include <numeric>
#include <random>

namespace ozma::test {
namespace {

// A .fil of noise with every kind of blank, a lost spectrum, and parts that scatter more.
struct BlankedFile {
    BlankedFile(std::size_t its_spectra, std::size_t its_bins, unsigned its_bits, bool has_blanks, unsigned seed)
        : spectra(its_spectra), bins(its_bins), bits(its_bits), random(seed), values(spectra * bins) {
        const float level = bits == 32 ? 1e9F : std::exp2(static_cast<float>(bits) - 1) - (bits < 8 ? 0.5F : 0);
        std::gamma_distribution<float> gamma(bits < 8 ? 4 : 100, level / (bits < 8 ? 4 : 100));
        std::ranges::generate(values, [&] { return gamma(random); });
        for (float& value : some(bins / 2))
            value = level + 2 * (value - level);
        if (!has_blanks)
            return;
        for (int i = 0; i < 12; ++i) {
            std::ranges::fill(some(1 + random() % 70), bits == 32 && i % 2 == 0 ? std::nanf("") : 0.0F);
            std::ranges::fill(some(120 + random() % 16), level / 2);
            std::ranges::fill(some(1), 5 * level);
        }
        std::ranges::fill(some(bins / 2), 0.0F);
        std::fill_n(&values[random() % spectra * bins], bins, level);
        std::fill_n(&values[random() % spectra * bins], bins - 1, 0.0F);
        for (const std::size_t dead : {std::size_t{0}, bins - 1, random() % bins})
            for (std::size_t spectrum = 0; spectrum < spectra; ++spectrum)
                values[spectrum * bins + dead] = level / 2;
    }

    std::span<float> some(std::size_t count) {
        count = std::min(count, bins);
        return std::span(values).subspan(random() % spectra * bins + random() % (bins - count + 1), count);
    }

    [[nodiscard]] std::string bytes(bool is_signed = false) const {
        std::vector<std::uint32_t> codes;
        for (const float value : bits < 32 ? values : std::vector<float>())
            codes.push_back(static_cast<std::uint32_t>(std::clamp(std::lround(value), 0L, (1L << bits) - 1) ^
                                                       (is_signed ? 1L << (bits - 1) : 0)));
        return fil_header({{"nchans", static_cast<int>(bins)}, {"nbits", static_cast<int>(bits)}}) +
               (bits < 32 ? packed_codes(codes, bits) : bytes_of(values));
    }

    std::size_t spectra;
    std::size_t bins;
    unsigned bits;
    std::mt19937 random;
    std::vector<float> values;
};

// Keeps what the driver gives it of a recording's first tile. With a device, the values are those that lie there.
class TileKeeper final : public Consumer {
public:
    TileKeeper(const Recording& recording, const StoredNoise& noise, const Backend& backend, bool verify)
        : axes_(recording.info, 1), uploads_(backend.device != nullptr) {
        const Tiling tiling(axes_, search_tile_shape(axes_));
        const ExecutionOptions execution{.verify = verify, .threads = 1};
        Driver({recording, tiling, noise, recording.info.bits() >= 8}, {this}, backend, execution).run({}, [] {});
    }

    [[nodiscard]] Access access() const override { return {.uploads_tiles = uploads_}; }
    std::optional<Segment> next_segment() override {
        return frames.empty() ? std::optional(Segment{{0}}) : std::nullopt;
    }

    Commit take_tile(Block& block, std::size_t /*reader*/) override {
        const std::size_t bins = axes_.bins();
        frames = block.lanes(axes_).front().frames;
        read_bits = block.bytes.info->sample_format.bits;
        blanks = block.blanks.front();
        is_blank = block.is_blank;
        weights = block.weights;
        std::vector<std::uint32_t> words(fft::divide_up(bins, 32));
        for (const std::uint32_t frame : frames) {
            float* const own = &*values.insert(values.end(), bins, 0);
            if (uploads_)
                block.buffer.queue().download(block.buffer.on_device(), 4 * (frame * bins), 4 * bins, own, true);
            else
                std::memcpy(own, &block.buffer.on_host()[4 * (frame * bins)], 4 * bins);
            agrees_with_itself &= std::memcmp(own, &block.buffer.on_host()[4 * (frame * bins)], 4 * bins) == 0;
            if (block.blank_bits != nullptr)
                block.buffer.queue().download(*block.blank_bits, 4 * (frame * words.size()), 4 * words.size(),
                                              words.data(), true);
            for (std::size_t k = 0; k < bins && uploads_; ++k)
                agrees_with_itself &=
                    (words[k / 32] >> k % 32 & 1) == (!is_blank.empty() && is_blank[frame * bins + k] ? 1 : 0);
        }
        return {};
    }

    std::vector<std::uint32_t> frames;
    unsigned read_bits = 0;
    std::vector<float> values; // [sound frame][bin]
    std::vector<std::uint32_t> blanks;
    std::vector<bool> is_blank;
    std::map<std::uint32_t, std::vector<float>> weights;
    bool agrees_with_itself = true; // on the host and on the device

private:
    Axes axes_;
    bool uploads_;
};

TEST_CASE("a device conditions stored spectra as the host does", "[slow]") {
    const Backend device = Backend::on(test_device());
    for (unsigned seed = 0; seed < 30; ++seed) {
        std::mt19937 random(seed);
        const unsigned bits = std::array{32U, 8U, 32U, 16U, seed < 15 ? 2U : 4U}.at(seed % 5);
        const bool is_wide = seed % 3 == 0;
        const std::size_t bins =
            (is_wide ? 20000 + random() % 60000 : 8 + random() % 3000) / (bits < 8 ? 4 : 1) * (bits < 8 ? 4 : 1);
        const BlankedFile file(is_wide ? 4 + random() % 12 : 4 + random() % 300, bins, bits, seed % 7 != 0, seed);
        INFO("seed " << seed << ": " << file.spectra << " spectra of " << bins << " bins and " << bits << " bits");
        const Scratch scratch;
        const bool is_signed = bits < 32 && bits != 16 && seed >= 15;
        InputSettings settings{{scratch.write("a.fil", file.bytes(is_signed))}};
        if (bits < 32)
            settings.encoding = is_signed ? Encoding::twos_complement : Encoding::offset_binary;
        const std::unique_ptr<Recording> recording = open_recording(settings);
        const double level = bits == 32 ? 1e9 : std::exp2(bits - 1);
        const StoredNoise noise{.gamma_shape = bits < 8 ? 4.0 : 100.0,
                                .offset = is_signed ? level : (seed % 4 == 1 ? level / 64 : 0),
                                .zero_is_missing = bits >= 8 && !is_signed,
                                .least_steady_signal = 1.1 * level};

        const TileKeeper expected(*recording, noise, {}, false);
        const TileKeeper found(*recording, noise, device, seed % 2 == 1);
        CHECK(found.read_bits == (bins >= 64 ? bits : 32));
        CHECK(found.agrees_with_itself);
        REQUIRE(found.frames == expected.frames);
        CHECK((found.blanks == expected.blanks));
        CHECK((found.is_blank == expected.is_blank));
        CHECK(found.blanks.empty() == (seed % 7 == 0));
        CHECK(found.weights.size() == expected.weights.size());
        CHECK((!found.weights.empty() || bins < 1024 || bits < 8 || seed % 7 != 0));
        float worst = 0;
        for (std::size_t i = 0; i < found.values.size(); ++i)
            worst = std::max(std::abs(found.values[i] - expected.values[i]), worst);
        CHECK(worst <= 1e-4 * level);
    }
}

TEST_CASE("a device sums stored spectra and finds their peaks as the host does") {
    const Backend device = Backend::on(test_device());
    std::mt19937 random(5);
    for (int turn = 0; turn < 20; ++turn) {
        const SpectraSpec spec{.transform = {.size = 1},
                               .band = {0, 1 + random() % (turn % 2 == 0 ? 20000 : 1000)},
                               .buffer_frames = turn % 2 == 0 ? 40U : 600U,
                               .max_rows = 600,
                               .is_stored = true};
        std::vector<float> values(spec.buffer_frames * spec.band.bins);
        std::ranges::generate(values, [&] { return std::exponential_distribution<float>()(random); });
        SampleBuffer buffer(device, spec.buffer_bytes());
        std::ranges::copy(std::as_bytes(std::span(values)), buffer.to_fill().begin());
        buffer.mark_filled(spec.buffer_bytes());
        std::vector<std::uint32_t> frames;
        for (std::uint32_t frame = 0; frame < spec.buffer_frames; frame += 1 + static_cast<std::uint32_t>(random() % 3))
            frames.push_back(frame);
        const PowerRequest request{frames, 1 + random() % frames.size(),
                                   std::span(values).last(turn % 3 == 0 ? 0 : spec.band.bins), 20,
                                   std::size_t{1} << turn % 5 * 2};

        StoredPower host(spec);
        const Power expected = host.power(std::as_bytes(std::span(values)), request);
        const std::unique_ptr<SpectraStage> stage = make_device_spectra(*device.device, spec, buffer);
        const Power found = stage->power(request);
        CHECK(expected.rows.size() == request.rows() * fft::divide_up(spec.band.bins, request.merged_bins));
        CHECK(std::ranges::equal(found.peaks, expected.peaks));
        CHECK(std::ranges::equal(found.rows, expected.rows,
                                 [](float a, float b) { return std::abs(a - b) <= 1e-5F * b; }));
    }
}

TEST_CASE("a long sum of integers that share an offset keeps their mean") {
    constexpr std::size_t count = 4090;
    SpectraSpec spec;
    spec.band.bins = 1;
    std::vector<float> values(count);
    std::vector<std::uint32_t> frames(count);
    for (std::uint32_t i = 0; i < count; ++i) {
        values[i] = 777.1888F + static_cast<float>(i * 7 % 32);
        frames[i] = i;
    }
    StoredPower host(spec);
    CHECK(host.power(std::as_bytes(std::span(values)), {frames, count}).rows[0] ==
          Approx(std::accumulate(values.begin(), values.end(), 0.0)).epsilon(3e-6));
}

TEST_CASE("a device that skips any of the kernels for stored spectra is caught", "[slow]") {
    const Scratch folder;
    folder.write("a.fil", BlankedFile(16, 8192, 32, true, 1).bytes());
    const std::string kernel = GENERATE("add_offset", "find_blanks", "interpolate_blanks", "learn_pattern",
                                        "measure_contrasts", "sum_stored_rows", "none");
    const Outcome outcome = run_ozma(folder, "search a.fil --search drift --max-drift 1 --device opencl -o out",
                                     "LD_PRELOAD=" OZMA_FAULTY_DRIVER " OZMA_SKIPPED_KERNEL=" + kernel);
    INFO(kernel << ": " << outcome.err);
    CHECK((outcome.err.find("disagrees with FFTW") == std::string::npos) == (kernel == "none"));
    CHECK(outcome.status == 0);
}

} // namespace
} // namespace ozma::test
