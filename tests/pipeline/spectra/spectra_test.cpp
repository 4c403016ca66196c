#include "pipeline/core/number.hpp"
#include "pipeline/output/filterbank_file.hpp"
#include "pipeline/spectra/spectra.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/signals.hpp"
#include "tests/support/writers.hpp"

#include <fmt/core.h>

#include <cstring>
#include <numbers>
#include <numeric>

namespace ozma::test {
namespace {

// Three dual-polarization channels of 1000 Hz around 1 MHz, in blocks of 250 samples.
std::unique_ptr<Recording> guppi(const Scratch& scratch, int sign, std::optional<unsigned> lost_block = {},
                                 Keys cards = {}) {
    cards.merge(Keys{{"OBSNCHAN", "3"},
                     {"NPOL", "4"},
                     {"OBSFREQ", "1"},
                     {"OBSBW", fmt::format("{}", sign * 0.003)},
                     {"STT_IMJD", "60000"},
                     {"SRC_NAME", "'HIP 1:2'"},
                     {"RA_STR", "'17:12:40.5'"},
                     {"DEC_STR", "'-00:30:00'"},
                     {"TELESCOP", "'GBT'"}});
    std::string bytes;
    for (unsigned block = 0; block < 8; ++block) {
        cards["PKTIDX"] = std::to_string(block);
        bytes += block == lost_block ? "" : guppi_block(random_bytes(3000, block), cards);
    }
    return scratch.open("scan.raw", bytes);
}

// By the definition of the DFT. Spectra that hold a lost sample are left out, and made up for.
double expected_power(const std::vector<Samples>& polarizations, double cycles, std::size_t first,
                      const ProductRequest& product, IndexRange lost) {
    const std::size_t size = product.fft_size.value();
    double sum = 0;
    double kept = 0;
    for (std::size_t start = first; start < first + size * product.integration; start += size) {
        if (start < lost.end && lost.first < start + size)
            continue;
        ++kept;
        for (const Samples& samples : polarizations) {
            std::complex<double> bin;
            for (std::size_t n = 0; n < size; ++n)
                bin += std::complex<double>(samples.at(start + n)) *
                       std::polar(1.0, -2 * std::numbers::pi * cycles * to_double(n));
            sum += std::norm(bin);
        }
    }
    return kept > 0 ? sum * to_double(product.integration) / kept : 0;
}

// Goes by the frequencies and times that the written file states.
void check_product(const Recording& input, int sign, const ProductRequest& product, IndexRange lost = {}) {
    const auto output = open_recording({{product.path}});
    const Axes axes(output->info, 1);
    const double size = to_double(product.fft_size.value());
    const double first =
        std::round(1000 * seconds_between(input.info.start_time.value(), output->info.start_time.value()));
    CHECK(output->info.sample_rate_hz == Approx(1000 / size / to_double(product.integration)));
    CHECK((axes.bin_step_hz() < 0) == (product.format == Format::fil || sign < 0));

    double error = 0;
    double norm = 0;
    for (std::size_t column = 0; column < output->info.stored_channels(); ++column) {
        const double offset =
            sign * (axes.frequency_hz(column / axes.bins(), column % axes.bins()) - 1e6) / 1000 + 1; // in channels
        const auto channel = static_cast<std::size_t>(std::lround(offset + 0.1 / size));
        const std::vector pols{first_samples(input, 2 * channel, 2000), first_samples(input, 2 * channel + 1, 2000)};
        const Samples rows = first_samples(*output, column, 9999);
        for (std::size_t row = 0; row < rows.size(); ++row) {
            const double wanted = expected_power(
                pols, offset - to_double(channel),
                static_cast<std::size_t>(first + to_double(row * product.integration) * size), product, lost);
            error += std::pow(rows[row].real() - wanted, 2);
            norm += wanted * wanted;
        }
    }
    CHECK(std::sqrt(error / norm) < 1e-5);
}

TEST_CASE("a file that is written in narrow strips ends up as spectra, in order") {
    const Scratch scratch;
    FilterbankHeader header;
    header.spectra = GENERATE(7U, 30011U);
    header.channels = 40;
    header.step_mhz = -1;
    header.spectrum_s = 1;
    std::vector<float> all(header.spectra * header.channels);
    std::iota(all.begin(), all.end(), 0.0F);
    FilterbankFile file(scratch / "a.fil", Format::fil, header, FilterbankFile::Pieces::narrow);
    for (const IndexRange strip : {IndexRange{32, 40}, {0, 16}, {16, 32}})
        for (std::size_t first = 0; first < header.spectra; first += 4099) {
            std::vector<float> values;
            for (std::size_t row = first; row < std::min<std::size_t>(first + 4099, header.spectra); ++row)
                values.insert(values.end(), &all[row * 40 + strip.first], all.data() + row * 40 + strip.end);
            file.write(first, strip.first, strip.size(), values);
        }
    file.finish(2);
    file.draft().publish();
    CHECK(read_file(scratch / "a.fil").ends_with(bytes_of(all)));
}

TEST_CASE("spectra hold the power at the frequencies and times that their files state") {
    const Scratch scratch;
    const int sign = GENERATE(1, -1);
    const auto input = guppi(scratch, sign, 3);
    const std::vector<ProductRequest> products{{scratch / "a.h5", Format::h5, 120, 3},
                                               {scratch / "b.fil", Format::fil, 8, 50},
                                               {scratch / "c.h5", Format::h5, 15, 1},
                                               {scratch / "d.fil", Format::fil, 1, 7}};
    CHECK(SpectraJob(*input, {products}).run() == "FFTW");
    for (const ProductRequest& product : products) {
        INFO(product.path);
        check_product(*input, sign, product, {750, 1000});
        const RecordingInfo info = open_recording({{product.path}})->info;
        CHECK(info.samples == 2000 / *product.fft_size / product.integration);
        CHECK(info.stored_channels() == 3 * *product.fft_size);
        CHECK(info.source.name == "HIP 1_2");
        CHECK(info.source.ra_hours.value() == Approx(17.21125));
        CHECK(info.source.dec_degrees == -0.5);
        CHECK(info.source.telescope_id == 6);
    }
}

TEST_CASE("spectra are right on OpenCL, and for a part of the recording") {
    const Scratch scratch;
    const auto input = guppi(scratch, -1);
    const ProductRequest product{scratch / "a.h5", Format::h5, 64, 3};
    const auto written = [&](const Selection& selection,
                             const ExecutionOptions& execution = {{DeviceChoice::Kind::cpu}}) {
        SpectraJob(*input, {.products = {product}, .selection = selection, .execution = execution}).run();
        check_product(*input, -1, product);
        const RecordingInfo info = open_recording({{product.path}})->info;
        return fmt::format("{} by {} in {}", info.samples, info.stored_channels(), info.channels());
    };
    CHECK(written({}, {.device = {DeviceChoice::Kind::opencl}, .verify = true}) == "10 by 192 in 3");
    CHECK(written({.channels = {{1, 3}}, .time_s = Interval{0.5, 1.5}}) == "5 by 128 in 2");
    CHECK(written({.frequency_hz = Interval{999000, 999250}}) == "10 by 17 in 1");
}

TEST_CASE("rows that span tiles are summed whole, whatever the threads") {
    const Scratch scratch;
    const auto input =
        scratch.open("a.cs1", random_bytes(3 << 20), 1e6); // 12288 spectra of 1024, in three tiles or more
    const auto rows = [&](std::uint64_t integration, std::size_t threads) {
        const ProductRequest sums{scratch / "sums.fil", Format::fil, 1024, integration};
        SpectraJob(*input, {.products = {{scratch / "all.fil", Format::fil, 1024}, sums},
                            .execution = {.device = {DeviceChoice::Kind::cpu}, .threads = threads}})
            .run();
        return first_samples(*open_recording({{sums.path}}), 77, 99999);
    };
    for (const std::size_t integration : {7U, 5000U}) {
        const Samples summed = rows(integration, 1);
        const Samples all = first_samples(*open_recording({{scratch / "all.fil"}}), 77, 99999);
        REQUIRE(summed.size() == 12288 / integration);
        for (std::size_t row = 0; row < summed.size(); ++row) {
            double sum = 0;
            for (const std::complex<float> power : std::span(all).subspan(row * integration, integration))
                sum += power.real();
            REQUIRE(summed[row].real() == Approx(sum).epsilon(1e-5));
        }
        CHECK((rows(integration, 3) == summed));
    }
}

TEST_CASE("wide rows that span tiles are added up on a device as on the host", "[slow]") {
    constexpr std::size_t size = 65536;
    const Scratch scratch;
    std::string bytes = random_bytes(300 * 2 * size); // in tiles of under 128 spectra
    std::fill_n(&bytes[130 * 2 * size], 2 * size, '\0');
    const auto input = scratch.open("a.cs8", bytes, 1e6);
    const auto rows = [&](const ExecutionOptions& execution) {
        std::vector<std::string> warnings;
        const ProductRequest sums{scratch / "sums.fil", Format::fil, size, 141};
        SpectraJob(*input, {.products = {sums}, .execution = execution}).run({.warning = [&](const std::string& text) {
            warnings.push_back(text);
        }});
        REQUIRE(warnings.size() == 1);
        CHECK_CONTAINS(warnings[0], "1 spectra lack");
        std::vector<float> values(2 * size);
        const std::string file = read_file(sums.path);
        std::memcpy(values.data(), &file[file.size() - 8 * size], 8 * size);
        return values;
    };
    const std::vector<float> found = rows({.device = {DeviceChoice::Kind::opencl}, .threads = 1});
    CHECK(std::ranges::equal(found, rows({.device = {DeviceChoice::Kind::cpu}}),
                             [](float a, float b) { return std::abs(a - b) <= 1e-5F * b; }));
    CHECK((found == rows({.device = {DeviceChoice::Kind::opencl}, .verify = true, .threads = 3})));
}

TEST_CASE("stored spectra are converted and summed") {
    const Scratch scratch;
    const auto input =
        scratch.open("a.fil", fil_header({{"nchans", 2}, {"nbits", 8}}, {{"foff", 1e-6}}) + "\1\2\3\4\5\6\7\10");
    SpectraJob(*input, {{{scratch / "b.fil", Format::fil, {}, 2}}}).run();
    const auto output = open_recording({{scratch / "b.fil"}});
    CHECK(first_samples(*output, 0, 9) == Samples{6, 14});
    CHECK(Axes(output->info, 1).frequency_hz(0, 0) == Approx(1000001).epsilon(1e-12));
}

TEST_CASE("spectra that a filterbank cannot hold are refused") {
    const Scratch scratch;
    const auto input = guppi(scratch, 1);
    const auto job = [&](const Recording& recording, std::size_t size, std::uint64_t integration,
                         const Selection& selection = {}) {
        return SpectraJob(recording, {.products = {{"a.h5", Format::h5, 64}, {"b.h5", Format::h5, size, integration}},
                                      .selection = selection});
    };
    CHECK_REFUSED(job(*input, 48, 1), "48 does not divide 64");
    CHECK_REFUSED(job(*input, 64, 32), "gives 31 spectra, too few to sum 32");
    CHECK_REFUSED(job(*input, 64, 1, {.channels = {{0, 1}, {2, 3}}}), "side by side");
    CHECK_REFUSED(job(*guppi(scratch, 1, {}, {{"OBSNCHAN", "6"}, {"NANTS", "2"}}), 64, 1), "--channels 0-2");
}

TEST_CASE("a signal in the middle of a cropped band is not taken for 0 Hz") {
    const Scratch scratch;
    const MemoryRecording recording(Voltages(16, 1024).tone(200, 30));
    SpectraJob(recording, {.products = {{scratch / "a.h5", Format::h5, 1024}},
                           .selection = {.frequency_hz = Interval{100, 300}},
                           .execution = {{DeviceChoice::Kind::cpu}}})
        .run();
    const SearchResult result = search(*open_recording({{scratch / "a.h5"}}), {});
    CHECK(result.candidates.at(0).bin == 100);
    CHECK(result.candidates.at(0).flags.empty());
}

} // namespace
} // namespace ozma::test
