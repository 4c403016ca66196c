#include "fuzz/targets.hpp"

#include "config/job_file.hpp"
#include "config/unit_file.hpp"
#include "pipeline/input/file_name.hpp"
#include "pipeline/input/filterbank/bitshuffle.hpp"
#include "pipeline/input/filterbank/presto.hpp"
#include "pipeline/input/first_samples.hpp"
#include "pipeline/input/formats.hpp"
#include "pipeline/output/sigmf_annotations.hpp"
#include "pipeline/run/packed_samples.hpp"
#include "pipeline/run/search.hpp"
#include "pipeline/setiathome/compare.hpp"
#include "pipeline/setiathome/examiner.hpp"
#include "pipeline/setiathome/sah.hpp"
#include "tests/support/examples.hpp"
#include "tests/support/work_unit.hpp"
#include "tests/support/writers.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace ozma::fuzz {
namespace {

using namespace test;
using Seeds = std::vector<std::string>;

// A file in memory that now holds `bytes`.
std::filesystem::path as_file(std::string_view bytes, std::size_t which = 0) {
    static const std::array descriptors{memfd_create("input", 0), memfd_create("partner", 0)};
    const int descriptor = descriptors.at(which);
    if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, bytes.data(), bytes.size(), 0) < 0)
        throw std::runtime_error("the input cannot be stored");
    return "/proc/self/fd/" + std::to_string(descriptor);
}

// Opens a recording, reads its two ends, and now and then searches it, which is much slower.
// The input's length chooses the settings.
void read_recording(std::optional<Format> format, std::string_view bytes) {
    constexpr std::uint64_t most_bytes = 1 << 16;
    InputSettings settings{.files = {as_file(bytes)}, .format = format};
    if (bytes.size() % 3 != 0)
        settings.sample_rate_hz = format == Format::mark5b ? 20000 : 320; // as the seeds number their frames
    if (format == Format::mark5b) {
        settings.channel_count = 4;
        settings.bits = 2;
        settings.reference_date = parse_time("2014-01-01");
    }
    const std::unique_ptr<Recording> recording = open_recording(settings);
    const RecordingInfo& info = recording->info;
    if (info.start_time)
        format_time(*info.start_time);
    if (info.samples == 0)
        return;
    first_samples(*recording, 0, 64);
    const std::uint64_t last = (info.samples - 1) / 8 * 8;
    std::vector<std::byte> end(info.group_bytes(info.samples - last));
    static_cast<void>(recording->read({info.group_bytes(last), {info.channel_groups - 1}, {end}}));

    if (std::hash<std::string_view>{}(bytes) % 8 != 0 || info.channels() > 16 || info.captures.size() > 16 ||
        info.channel_groups * info.group_bytes(info.samples) > most_bytes)
        return;
    const SearchResult result = search(
        *recording, {.fft_size = info.spectra || info.samples < 256 ? std::nullopt : std::optional<std::size_t>(64),
                     .false_alarms = 3,
                     .execution = {.device = {DeviceChoice::Kind::cpu}, .threads = 1}});
    if (info.sigmf)
        annotated_sigmf(result, false);
}

Target reader(Format format, const Seeds& more = {}) {
    return {name_of(formats(), format), [=](std::string_view bytes) { read_recording(format, bytes); },
            [=] {
                Seeds seeds = more;
                for (unsigned seed = 0; seed < 28 && format != Format::setiathome; ++seed)
                    seeds.push_back(random_example(format, seed).bytes);
                return seeds;
            }};
}

Seeds guppi_seeds() {
    const Keys cards{{"OBSFREQ", "1420"}, {"OBSBW", "'-3'"},      {"OVERLAP", "1"},  {"NANTS", "1"},
                     {"PKTSIZE", "8"},    {"STT_IMJD", "60000"},  {"STT_SMJD", "5"}, {"SYNCTIME", "0"},
                     {"PIPERBLK", "2"},   {"RA_STR", "'1:2:3.4'"}};
    Keys later = cards;
    later["PKTIDX"] = "4";
    return {guppi_block("abcdefgh", cards) + guppi_block("ijklmnop", later)};
}

Seeds wav_seeds() {
    std::string chunks =
        wav_format(2, 16, 10) +
        wav_chunk("auxi", bytes_of(std::vector<std::uint16_t>{2020, 8, 4, 13, 6, 52, 20, 0}) + std::string(24, '\1'));
    for (const std::uint32_t second : {5U, 6U, 8U, 9U})
        chunks += wav_chunk("kiwi", "ab" + bytes_of(second, 0U)) + wav_chunk("data", std::string(40, 'x'));
    const std::string xml = R"(<Definition RadioCenterFreq="162550000" UTCSeconds="1579485024">)";
    return {wav_file(chunks), wav_file(wav_format(2, 8, 10) + wav_chunk("auxi", xml) + wav_chunk("data", "abcd"))};
}

Seeds fil_seeds() {
    std::string table = fil_word("MJD_hour") + bytes_of(5) + fil_word("FREQUENCY_START");
    for (const double mhz : {1400, 1399, 1390, 1389})
        table += fil_word("fchannel") + bytes_of(mhz);
    return {fil_header({{"nbits", 8}}, {}, table + fil_word("FREQUENCY_END")) + "abcdefghijklmnop"};
}

void read_presto(std::string_view description) {
    const auto recording = open_presto_pair(File(as_file(description)), File(as_file(std::string(400, 'A'), 1)), {});
    first_samples(*recording, 0, 1000);
}

Seeds presto_seeds() {
    return {presto_inf(), presto_inf({{"On/Off bin pair #  1", "0, 30"},
                                      {"On/Off bin pair #  2", "50, 99"},
                                      {"Number of bins in the time series", "100"}})};
}

Seeds work_unit_seeds() {
    Seeds seeds;
    for (const char* const data : {"binary\">abcdefgh", "x-setiathome\">ABCDEFGHIJKL"})
        seeds.push_back(
            "<workunit><workunit_header><data_desc><time_recorded_jd>2460000.75</time_recorded_jd><nsamples>16"
            "</nsamples></data_desc><splitter_cfg><ifft_len>8</ifft_len><wu_bits_per_sample>4"
            "</wu_bits_per_sample></splitter_cfg><subband_desc><base>1000</base><sample_rate>64</sample_rate>"
            "</subband_desc></workunit_header><data length=8 encoding=\"" +
            std::string(data) + "</data>");
    return seeds;
}

// Plans the search, and does its first pair if that is quick.
void read_unit_header(std::string_view header) {
    const multibeam::Unit unit(header);
    if (unit.samples > 4096)
        return;
    const multibeam::Table table(unit);
    multibeam::Samples samples(unit.samples);
    for (std::size_t n = 0; n < samples.size(); ++n)
        samples[n] = std::polar(1.0F, static_cast<float>(n * n * n % 1009));
    const multibeam::PreparedUnit prepared(unit, table, smoothed(unit, samples));
    multibeam::StageTimes times;
    multibeam::Examiner(prepared, FftwEffort::estimate)
        .examine(table.pairs.at(0), multibeam::Scope::everything(), times);
}

Seeds unit_header_seeds() {
    WorkUnit unit;
    unit.set("nsamples", "2048").set("sample_rate", "16").set("bsmooth_chunk_size", "2048");
    return {unit.set("analysis_fft_lengths", "264").set("autocorr_fftlen", "8").header};
}

void read_result(std::string_view text) {
    const multibeam::SignalSet findings = multibeam::parse_sah(text).findings;
    multibeam::compare(findings, {{findings.reported.rbegin(), findings.reported.rend()}});
}

Seeds result_seeds() {
    multibeam::Outcome outcome;
    for (const auto& [name, kind] : multibeam::kind_names)
        outcome.findings.best[kind] =
            outcome.findings.reported.emplace_back(multibeam::Signal{.kind = kind, .fft_len = 8, .pot = {1, 2}});
    return {sah_text("<name>u</name><max_signals>5</max_signals>", outcome)};
}

#ifdef OZMA_HAS_LIBARCHIVE
// In an archive, a checksum would shield the metadata from most changes.
void read_sigmf_metadata(std::string_view text) {
    static const std::string samples = random_example(Format::cs8, 1).bytes + random_example(Format::cs16, 2).bytes;
    read_recording(Format::sigmf, tar_member("a.sigmf-meta", std::string(text)) + tar_member("a.sigmf-data", samples));
}

Seeds sigmf_metadata_seeds() {
    return {sigmf_meta(
        "ci8",
        R"(, "core:sample_rate": "1 kHz", "core:offset": 0, "core:num_channels": 2, "core:trailing_bytes": 1, "core:extensions": [])",
        R"({"core:sample_start": 0, "core:frequency": 1e6, "core:datetime": "2024-01-01T00:00:00.5Z"},
                          {"core:sample_start": 20, "core:global_index": 99, "core:header_bytes": 2, "core:frequency": 2e6},
                          {"core:sample_start": 40, "core:datetime": "2024-01-01T00:00:09Z"})")};
}
#endif

// The first byte gives the element's size and the compression; the next two the chunk's size.
void read_bitshuffle(std::string_view bytes) {
    const auto settings = number_at<std::uint8_t>(bytes, 0);
    std::vector<std::byte> chunk(number_at<std::uint16_t>(bytes, 1));
    if (!decode_bitshuffle(std::as_bytes(std::span(bytes.substr(std::min<std::size_t>(3, bytes.size())))),
                           std::array{BlockCompression::none, BlockCompression::lz4, BlockCompression::zstandard}.at(
                               settings / 16 % 3),
                           settings % 16, 0, chunk))
        throw InputError("is damaged");
}

Seeds bitshuffle_seeds() {
    const std::string elements = std::string(900, 'a') + random_example(Format::cf32, 1).bytes;
    const std::string size = bytes_of(static_cast<std::uint16_t>(elements.size()));
    return {"\x14" + size + bitshuffled(elements, 4, 128, BlockCompression::lz4),
            "\x24" + size + bitshuffled(elements, 4, 128, BlockCompression::zstandard),
            "\x04" + size + bitshuffled(elements, 4, 2048, BlockCompression::none)};
}

Seeds job_seeds() {
    return {"input: [a.raw, 'b c']\noutput: o\nformat: vdif\nsample_rate: 2.4 MHz\nstart_time: 2024-11-17T02:05:19Z\n"
            "sideband: [usb, lower]\nchannels: 0-3, 7\ntime_range: :2min\nmask:\n  - 1MHz:2MHz\nfft_size: 4K\n"
            "device: opencl:1\nmemory: 2GiB\nverify: yes\nsearch: peaks\nformat_version: 1\n"};
}

// The checksum is put right, or nothing behind it would be reached.
void read_samples(std::string_view body) {
    const std::uint32_t sum = checksum(body);
    const auto recording = open_packed_samples(as_file(std::string(body) + bytes_of(sum)), {}, sum);
    const RecordingInfo& info = recording->info;
    if (info.channels() <= 16 && info.captures.size() <= 16 && info.group_bytes(info.samples + 8) <= 1 << 16)
        search(*recording, {.execution = {.device = {DeviceChoice::Kind::cpu}, .threads = 1}});
}

Seeds samples_seeds() {
    Seeds seeds;
    for (const Format format : {Format::cs1, Format::vdif, is_built(Format::sigmf) ? Format::sigmf : Format::wav}) {
        Example example = random_example(format, 1);
        example.settings.files = {as_file(example.bytes)};
        example.settings.format = format;
        const std::unique_ptr<Recording> recording = open_recording(example.settings);
        Extents all(recording->info);
        for (std::size_t channel_group = 0; channel_group < recording->info.channel_groups; ++channel_group)
            all.add(channel_group, 0, recording->info.samples);
        std::string& seed = seeds.emplace_back();
        pack_samples(*recording, all, {}, [&](std::span<const std::byte> bytes) {
            seed.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
        });
        seed.resize(seed.size() - sizeof(std::uint32_t));
    }
    return seeds;
}

} // namespace

std::span<const Target> targets() {
    static const std::vector<Target> all{
        reader(Format::guppi, guppi_seeds()),
        reader(Format::vdif),
        reader(Format::mark5b),
        reader(Format::dada, {dada_file("abcdefgh", {{"HDR_SIZE", "256"},
                                                     {"UTC_START", "2013-07-02-01:37:40"},
                                                     {"OBS_OFFSET", "64"},
                                                     {"BW", "-16"},
                                                     {"FREQ", "320"},
                                                     {"MJD_START", "56475.06"},
                                                     {"PICOSECONDS", "5"},
                                                     {"DEC", "-30:21:39.9"}})}),
        reader(Format::wav, wav_seeds()),
        reader(Format::fil, fil_seeds()),
        reader(Format::tim),
        {"presto", read_presto, presto_seeds},
#ifdef OZMA_HAS_CFITSIO
        reader(Format::psrfits),
#endif
#ifdef OZMA_HAS_LIBARCHIVE
        reader(Format::sigmf),
        {"sigmf-metadata", read_sigmf_metadata, sigmf_metadata_seeds},
#endif
        reader(Format::setiathome, work_unit_seeds()),
        {"unit-header", read_unit_header, unit_header_seeds},
        {"result-sah", read_result, result_seeds},
        {"bitshuffle", read_bitshuffle, bitshuffle_seeds},
        {"detection", [](std::string_view bytes) { read_recording({}, bytes); },
         [] {
             return Seeds{guppi_seeds()[0],
                          wav_seeds()[0],
                          work_unit_seeds()[0],
                          random_example(Format::vdif, 1).bytes,
                          random_example(Format::fil, 1).bytes,
                          random_example(Format::dada, 1).bytes};
         }},
        {"job", [](std::string_view text) { job_yaml(read_job(as_file(text))); }, job_seeds},
        {"unit", [](std::string_view text) { static_cast<void>(UnitFile::parse(std::string(text), "unit").yaml()); },
         [] { return Seeds{UnitFile::of(parse_job(job_seeds()[0], "job"), 7, 3).yaml()}; }},
        {"samples", read_samples, samples_seeds},
        {"time", [](std::string_view text) { format_time(parse_time(text)); },
         [] {
             return Seeds{"2024-11-17T02:05:19.5+01:00", "Sun, 17 Nov 2024 2:05 pm", "20241117_020519Z", "17/11/2024"};
         }},
        {"file-name", [](std::string_view name) { facts_in_name(name.substr(0, 255)); },
         [] {
             return Seeds{"gqrx_20241117_020519_1420405751_2400000_fc.raw",
                          "g001_433.92M_250k.cu8",
                          "SDRSharp_20200102_030405Z_7100kHz_IQ.wav",
                          "20200813T065220Z_77500_iq.wav",
                          "2023-08-05_18-02-45-534_16000000SPS_2284000000Hz.s16",
                          "19-Jan-2020 175024.012 162.550MHz.wav",
                          "name-f4.339200e+08-s2.400000e+06-t20241117020519.cfile"};
         }},
    };
    return all;
}

} // namespace ozma::fuzz
