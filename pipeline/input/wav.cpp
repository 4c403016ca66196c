// WAV and RF64, as SDR programs write I/Q, and KiwiSDR's files of many chunks.
#include "pipeline/core/number.hpp"
#include "pipeline/input/encoding.hpp"
#include "pipeline/input/file_name.hpp"
#include "pipeline/input/file_sequence.hpp"
#include "pipeline/input/lost_data.hpp"
#include "pipeline/input/plain_recording.hpp"
#include "pipeline/input/readers.hpp"
#include "pipeline/input/records.hpp"
#include "pipeline/input/unpacker.hpp"

#include <cstring>
#include <utility>

namespace ozma {
namespace {

struct StampedData {
    Extent extent;
    std::optional<double> week_s; // GPS time of its first sample, from the start of the week
};

struct StampedTimes {
    std::optional<double> start_of_week_s;  // of the recording's first sample
    std::vector<std::uint64_t> lost_before; // [chunk]: samples
};

// Finds the start time and the lost samples from the GPS stamps that a KiwiSDR puts before each chunk. A stamp counts
// only if the next one confirms it: the first few are junk, and so are all without a GPS fix.
StampedTimes follow_stamps(std::span<const StampedData> chunks, std::size_t step_bytes, double sample_rate_hz) {
    constexpr double week_s = 7 * 86400;
    constexpr double longest_loss_s = 600; // a larger jump is the clock being set
    constexpr double rate_tolerance = 1e-3;
    const auto samples_of = [&](std::size_t i) {
        return to_double(std::uint64_t{chunks[i].extent.bytes / step_bytes});
    };
    const auto samples_between = [&](std::size_t i, std::size_t j) {
        return std::remainder(*chunks[j].week_s - *chunks[i].week_s, week_s) * sample_rate_hz;
    };

    StampedTimes times{std::nullopt, std::vector<std::uint64_t>(chunks.size())};
    std::optional<std::size_t> believed;
    double since = 0; // samples since the start of the last believed chunk, or of the recording
    for (std::size_t i = 0; i + 1 < chunks.size(); since += samples_of(i++)) {
        if (!chunks[i].week_s || !chunks[i + 1].week_s || sample_rate_hz <= 0 || samples_of(i) == 0 ||
            std::abs(samples_between(i, i + 1) - samples_of(i)) > samples_of(i) / 10)
            continue;
        if (!believed)
            times.start_of_week_s = *chunks[i].week_s - since / sample_rate_hz;
        else if (const double lost = samples_between(*believed, i) - since;
                 lost > samples_of(i) / 2 + rate_tolerance * since && lost < longest_loss_s * sample_rate_hz)
            times.lost_before[i] = static_cast<std::uint64_t>(std::round(lost));
        believed = i;
        since = 0;
    }
    return times;
}

constexpr std::size_t riff_header_bytes = 12;
constexpr std::size_t longest_body_read = 40;
constexpr std::size_t longest_auxi_read = 65536;
constexpr std::uint32_t open_ended_size = 0xFFFFFFFF;
constexpr std::size_t max_chunks = std::size_t{1} << 23;

struct SampleLayout {
    Word word;
    std::size_t channels = 0; // audio channels, of which a pair is I and Q
    double sample_rate_hz = 0;

    [[nodiscard]] std::size_t step_bytes() const { return channels * word.bits / 8; }
    bool operator==(const SampleLayout&) const = default;
};

SampleLayout parse_fmt(const File& file, std::string_view body) {
    constexpr std::uint16_t pcm = 1;
    constexpr std::uint16_t floats = 3;
    constexpr std::uint16_t extensible = 0xFFFE;
    const auto tag = number_at<std::uint16_t>(body, number_at<std::uint16_t>(body, 0) == extensible ? 24 : 0);
    const unsigned bits = (number_at<std::uint16_t>(body, 14) + 7U) / 8 * 8; // 12 bits fill the top of 16
    if (!(tag == pcm && bits >= 8 && bits <= 32) && !(tag == floats && (bits == 32 || bits == 64)))
        throw InputError(file.path(), fmt::format("has WAV encoding {} with {} bits; only PCM of 8 to 32 bits and "
                                                  "floats are supported",
                                                  tag, bits));
    SampleLayout layout{{tag == pcm ? Word::Kind::signed_integer : Word::Kind::floating, bits},
                        number_at<std::uint16_t>(body, 2),
                        to_double(number_at<std::uint32_t>(body, 4))};
    if (bits == 8)
        layout.word = {.kind = Word::Kind::unsigned_integer, .bits = 8, .zero = 128};
    if (layout.channels == 0 || number_at<std::uint16_t>(body, 12) != layout.step_bytes())
        throw InputError(file.path(),
                         fmt::format("its fmt chunk is damaged: {} channels of {} bits do not make {} bytes",
                                     layout.channels, bits, number_at<std::uint16_t>(body, 12)));
    return layout;
}

// One file's chunks.
class Wave {
public:
    Wave(const File& file, std::size_t index, std::vector<std::string>& warnings) : file_(file) {
        if (!is_wav(file))
            throw InputError(file.path(), "does not start as a WAV file does; if it holds bare samples, give --format");
        std::uint64_t offset = riff_header_bytes;
        for (std::size_t count = 0; offset + wav_chunk_header_bytes <= file.size(); ++count) {
            if (count == max_chunks)
                throw InputError(file.path(), fmt::format("has over {} chunks", max_chunks));
            const std::string start = file.text(offset, wav_chunk_header_bytes + longest_body_read);
            const std::string id = start.substr(0, 4);
            if (!is_wav_chunk_id(id)) {
                warnings.push_back(
                    fmt::format("{}: is damaged at byte {}; the rest is left out", file.path().string(), offset));
                break;
            }
            offset += wav_chunk_header_bytes;
            std::uint64_t bytes = number_at<std::uint32_t>(start, 4);
            if (id == "data") {
                if (data.empty())
                    first_stated_bytes = bytes == open_ended_size ? long_data_bytes_ : bytes;
                bytes = data_bytes(offset, bytes, warnings);
                data.push_back({{index, offset, bytes}, std::exchange(stamp_s_, std::nullopt)});
            } else if (id == "auxi") {
                take_auxi(file.text(offset, std::min<std::uint64_t>(bytes, longest_auxi_read)));
            } else {
                take(id, std::string_view(start).substr(wav_chunk_header_bytes, bytes));
            }
            offset += bytes + bytes % 2;
        }
        if (layout.channels == 0 || data.empty())
            throw InputError(file.path(), fmt::format("has no {} chunk; it is cut short or damaged",
                                                      layout.channels == 0 ? "fmt" : "data"));
    }

    SampleLayout layout;
    std::vector<StampedData> data;
    std::optional<std::uint64_t> first_stated_bytes;
    std::optional<double> center_frequency_hz;
    std::optional<UtcTime> start_time;

private:
    void take(const std::string& id, std::string_view body) {
        if (id == "fmt ")
            layout = parse_fmt(file_, body);
        else if (id == "ds64")
            long_data_bytes_ = number_at<std::uint64_t>(body, 8);
        else if (id == "kiwi")
            stamp_s_ = number_at<std::uint32_t>(body, 2) + number_at<std::uint32_t>(body, 6) * 1e-9;
    }

    // SDR Console's XML, in UTF-16. Only the file's name has the fraction of a second.
    void take_xml(std::string xml) {
        std::erase(xml, '\0');
        const auto attribute = [&](const std::string& name) {
            const std::size_t first = std::min(xml.find(' ' + name + "=\""), xml.size());
            const std::vector<std::string_view> fields = split(std::string_view(xml).substr(first), '"');
            return fields.size() > 2 ? to_number<double>(fields[1]).value_or(0) : 0;
        };
        if (const double hz = attribute("RadioCenterFreq"); hz > 0)
            center_frequency_hz = hz;
        const UtcTime named = facts_in_name(file_.path()).start_time.value_or(UtcTime{});
        if (const double seconds = attribute("UTCSeconds"); seconds > 0)
            start_time = time_after(UtcTime(named - std::chrono::floor<std::chrono::seconds>(named)), seconds);
    }

    // An auxi chunk holds the start time as year, month, weekday, day, hour, minute, second and millisecond, then the
    // stop time, then the tuning.
    void take_auxi(std::string_view body) {
        if (body.starts_with('<') || body.starts_with("\xFF\xFE"))
            return take_xml(std::string(body));
        const auto field = [&](std::size_t index) { return number_at<std::uint16_t>(body, 2 * index); };
        start_time = time_from_date(field(0), field(1), field(3),
                                    field(4) * 3600.0 + field(5) * 60.0 + field(6) + field(7) * 1e-3);
        const auto hz = number_at<std::uint32_t>(body, 32);
        if (hz > 0 && facts_in_name(file_.path()).center_frequency_hz.value_or(0) < 0x1p32) // 32 bits cannot hold more
            center_frequency_hz = hz;
    }

    // A recorder that was interrupted leaves the size 0 or out of date, and in a long file it wraps. A size is
    // believed if the file ends there, or another chunk follows.
    std::uint64_t data_bytes(std::uint64_t offset, std::uint64_t stated, std::vector<std::string>& warnings) const {
        const bool open_ended = stated == open_ended_size;
        const std::uint64_t rest = file_.size() - offset;
        stated = open_ended ? long_data_bytes_.value_or(rest) : stated;
        for (std::uint64_t bytes = stated; bytes <= rest; bytes += std::uint64_t{1} << 32) {
            const std::uint64_t padded = bytes + bytes % 2;
            const std::string next = file_.text(offset + padded, wav_chunk_header_bytes);
            const bool chunk_follows = is_wav_chunk_id(next.substr(0, 4)) &&
                                       padded + wav_chunk_header_bytes + number_at<std::uint32_t>(next, 4) <= rest;
            if (next.empty() || chunk_follows || stamp_s_) // KiwiSDR's sizes are right
                return bytes;
        }
        warnings.push_back(fmt::format("{}: its header says {} bytes of samples, but {} are there, and are read{}",
                                       file_.path().string(), stated, rest, stated > rest ? "; it is cut short" : ""));
        return rest;
    }

    const File& file_;
    std::optional<std::uint64_t> long_data_bytes_;
    std::optional<double> stamp_s_; // for the next data chunk
};

class OneChannel final : public Recording {
public:
    OneChannel(std::unique_ptr<Recording> stereo, std::size_t channel) : stereo_(std::move(stereo)), channel_(channel) {
        info = stereo_->info;
        info.sample_format.complex = false;
        info.corrections.emplace_back("its two channels hold one signal, so it is read as real audio, not as I and Q");
    }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        const std::span<std::byte> words = request.buffers.front();
        const std::size_t word_bytes = info.sample_format.bytes(1);
        std::vector<std::byte> pairs(2 * words.size());
        std::vector<Gap> gaps = stereo_->read({2 * request.offset, {0}, {pairs}});
        for (std::size_t at = 0; at < words.size(); at += word_bytes)
            std::memcpy(&words[at], &pairs[2 * at + channel_ * word_bytes], word_bytes);
        for (Gap& gap : gaps)
            gap = {0, gap.begin / 2, gap.end / 2};
        return gaps;
    }

    [[nodiscard]] std::vector<std::string> warnings_from_reading() const override {
        return stereo_->warnings_from_reading();
    }

private:
    std::unique_ptr<Recording> stereo_;
    std::size_t channel_;
};

// Two channels are usually I and Q. But a program that records audio in stereo writes one real signal to both, or
// leaves one silent, and read as I/Q every line would have a mirror image. In that case this returns the louder channel
// as real samples.
//
// Plotted against each other, I and Q fill a disc, while two copies of one signal lie on a line that only rounding and
// dither thicken. The test uses the steps between samples, so that a steady offset does not count.
std::unique_ptr<Recording> as_audio_or_iq(std::unique_ptr<Recording> stereo) {
    constexpr double fewest_changes = 256;
    constexpr double rounding_variance = 2;  // of a step, in counts squared; triangular dither gives 0.5
    constexpr double float_rounding = 1e-10; // of the signal's variance
    const fft::SampleFormat& format = stereo->info.sample_format;
    const std::vector<std::byte> packed = probe_bytes(*stereo);
    std::vector<float> parts(8 * packed.size() / format.bits);
    if (parts.empty())
        return stereo;
    Unpacker(format).unpack(packed, 0, 1, parts);

    double left = 0;
    double right = 0;
    double both = 0;
    double changes = 0;
    for (std::size_t i = 2; i < parts.size(); i += 2) {
        const double left_step = to_double(parts[i]) - parts[i - 2];
        const double right_step = to_double(parts[i + 1]) - parts[i - 1];
        left += left_step * left_step;
        right += right_step * right_step;
        both += left_step * right_step;
        changes += left_step != 0 || right_step != 0 ? 1 : 0;
    }
    const double louder = std::max(left, right);
    const double unexplained = std::min(left, right) - both * both / louder; // of the fainter channel
    const double rounding =
        format.bits < 32 ? std::min(rounding_variance * changes, louder / 100) : float_rounding * louder;
    if (changes < fewest_changes || unexplained > rounding)
        return stereo;
    return std::make_unique<OneChannel>(std::move(stereo), right > left ? 1 : 0);
}

} // namespace

bool is_wav_chunk_id(std::string_view id) {
    return id.size() == 4 &&
           std::ranges::all_of(id, [](unsigned char c) { return std::isalnum(c) || c == ' ' || c == '_'; });
}

bool is_wav(const File& file) {
    const std::string start = file.text(0, riff_header_bytes);
    return (start.starts_with("RIFF") || start.starts_with("RF64") || start.starts_with("BW64")) &&
           start.ends_with("WAVE");
}

std::unique_ptr<Recording> open_wav(std::vector<File> files, const InputSettings& settings) {
    FileSequence bytes(std::move(files));
    RecordingInfo info;
    Wave wave(bytes.files().front(), 0, info.warnings);
    const SampleLayout& layout = wave.layout;
    const auto time_of = [](const Wave& part, const File& file) {
        return part.start_time ? part.start_time : facts_in_name(file.path()).start_time;
    };
    for (std::size_t index = 1; index < bytes.files().size(); ++index) {
        const File& file = bytes.files()[index];
        const Wave next(file, index, info.warnings);
        if (next.layout != layout || next.center_frequency_hz != wave.center_frequency_hz ||
            facts_in_name(file.path()).center_frequency_hz != facts_in_name(bytes.path()).center_frequency_hz)
            throw InputError(file.path(), "differs in samples or tuning from the first input; search it separately");
        std::uint64_t samples = 0;
        for (const StampedData& chunk : wave.data)
            samples += chunk.extent.bytes / layout.step_bytes();
        if (!next.data.front().week_s) // otherwise its GPS stamps place it more exactly
            place_part(info, file.path(), samples, time_of(wave, bytes.files().front()), time_of(next, file),
                       settings.sample_rate_hz.value_or(layout.sample_rate_hz));
        wave.data.insert(wave.data.end(), next.data.begin(), next.data.end());
    }

    const bool complex = layout.channels % 2 == 0;
    info.group_channels = complex ? layout.channels / 2 : layout.channels;
    info.antennas = info.group_channels; // each is a tuner of its own
    info.sample_rate_hz = layout.sample_rate_hz;
    info.center_frequency_hz = wave.center_frequency_hz;
    info.start_time = wave.start_time;

    const StampedTimes times = follow_stamps(wave.data, layout.step_bytes(), layout.sample_rate_hz);
    std::uint64_t lost = 0;
    for (std::size_t i = 0; i < wave.data.size(); ++i) {
        lost += times.lost_before[i];
        bytes.append_gap(times.lost_before[i] * layout.step_bytes());
        bytes.append_records(wave.data[i].extent, layout.step_bytes(), "sample", info.warnings);
    }
    const std::uint64_t samples = bytes.size() / layout.step_bytes();
    account_for_lost(bytes.path(), "samples", samples - lost, samples, info.warnings);

    const std::filesystem::path path = bytes.path();
    std::unique_ptr<Recording> recording =
        std::make_unique<PlainRecording>(std::move(bytes), std::move(info), layout.word, complex, settings);
    if (layout.channels == 2)
        recording = as_audio_or_iq(std::move(recording));
    if (recording->info.sample_format.complex) // in real audio, a dial frequency is not the centre
        complete_from_name(recording->info, path, settings);
    if (std::optional<UtcTime>& start = recording->info.start_time; start && times.start_of_week_s)
        start = nearest_gps_time(*times.start_of_week_s, *start);
    return recording;
}

Records wav_records(const File& file) {
    std::vector<std::string> warnings;
    const Wave wave(file, 0, warnings);
    return {wave.data.front().extent.offset, wave.layout.step_bytes(), 1, wave.first_stated_bytes};
}

} // namespace ozma
