// SETI@home MultiBeam work units: a header of tags, then the samples as text or binary.
#include "pipeline/input/setiathome.hpp"

#include "pipeline/input/overrides.hpp"
#include "pipeline/input/tags.hpp"

#include <fmt/core.h>

#include <array>

namespace ozma {
namespace {

constexpr std::size_t max_unit_bytes = std::size_t{64} << 20;
constexpr auto npos = std::string_view::npos;

using Bytes = std::vector<std::uint8_t>;

// Four characters from space to underscore hold three bytes, lowest bits first.
Bytes decode_text(std::string_view text) {
    Bytes bytes;
    unsigned pending = 0;
    unsigned pending_bits = 0;
    for (const char c : text) {
        if (c == '\r' || c == '\n')
            continue;
        if (c < ' ' || c > '_')
            throw InputError("the work unit's data holds a character outside its encoding; fetch it again");
        pending |= static_cast<unsigned>(c - ' ') << pending_bits;
        pending_bits += 6;
        if (pending_bits >= 8) {
            bytes.push_back(static_cast<std::uint8_t>(pending));
            pending >>= 8;
            pending_bits -= 8;
        }
    }
    return bytes;
}

// A character more or less would shift every later sample, and the unit would still seem whole.
void check_lines(std::string_view text, std::string_view attributes) {
    constexpr std::size_t line_characters = 64;
    constexpr std::size_t spare_characters = 8; // around the lines
    const std::string plain = replaced(text, "\r", "");
    std::vector<std::size_t> widths;
    for (std::size_t start = 0, end = plain.find('\n'); end != npos; start = end + 1, end = plain.find('\n', start))
        if (end > start)
            widths.push_back(end - start);
    const bool has_usual_lines = std::ranges::count(widths, line_characters) > 0;
    for (std::size_t line = 0; has_usual_lines && line + 1 < widths.size(); ++line)
        if (widths[line] != line_characters)
            throw InputError(fmt::format("line {} of the work unit's data has {} characters, not {}; fetch it again",
                                         line + 1, widths[line], line_characters));

    const std::string_view length =
        trimmed(attributes.substr(std::min(attributes.find("length="), attributes.size())), "length=\"");
    if (const auto stated = to_number<std::size_t>(length.substr(0, length.find_first_of("\" ")));
        stated && plain.size() > *stated + spare_characters)
        throw InputError(fmt::format("the work unit's data has {} characters, and should have {}; fetch it again",
                                     plain.size(), *stated));
}

Bytes payload(std::string_view after_header, std::size_t wanted) {
    const std::size_t tag = after_header.find("<data ");
    const std::size_t tag_end = after_header.find('>', tag);
    if (tag_end == npos)
        throw InputError("the work unit has no <data>; fetch it again");
    const std::string_view attributes = after_header.substr(tag, tag_end - tag);
    const std::string_view rest = after_header.substr(tag_end + 1);
    const std::string_view data = rest.substr(0, rest.rfind("</data>"));

    Bytes bytes;
    if (attributes.find("x-setiathome") != npos) {
        bytes = decode_text(data);
        check_lines(data, attributes);
        // Many units are a byte or two short. SETI@home's client reads on into the closing tag, and gets these bytes.
        bytes.insert(bytes.end(), {0xDC, 0x43});
    } else if (attributes.find("binary") != npos || attributes.find("8bit") != npos) {
        bytes.assign(data.begin(), data.end());
    } else {
        throw InputError("the work unit's encoding is neither x-setiathome nor binary");
    }
    if (bytes.size() < wanted)
        throw InputError(
            fmt::format("the work unit is cut short: it holds {} of its {} bytes of samples; fetch it again",
                        bytes.size(), wanted));
    bytes.resize(wanted);
    return bytes;
}

// A unit has big-endian 16-bit words, filled from the low end, with each real part above its imaginary part. Its
// spectra are mirrored, which conjugating undoes.
void to_usual_order(Bytes& bytes, unsigned part_bits) {
    const unsigned mask = (1U << part_bits) - 1;
    for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
        if (part_bits == 8) { // two's complement, imaginary part first
            const int negated = std::min(-static_cast<std::int8_t>(bytes[i]), 127);
            bytes[i] = bytes[i + 1];
            bytes[i + 1] = static_cast<std::uint8_t>(negated);
            continue;
        }
        const unsigned word = bytes[i] * 256U + bytes[i + 1];
        unsigned usual = 0;
        for (unsigned bit = 0; bit < 16; bit += 2 * part_bits)
            usual |= (((word >> (bit + part_bits)) & mask) | ((~word >> bit & mask) << part_bits)) << bit;
        bytes[i] = static_cast<std::uint8_t>(usual);
        bytes[i + 1] = static_cast<std::uint8_t>(usual >> 8);
    }
}

fft::SampleFormat sample_format(unsigned complex_bits) {
    switch (complex_bits) {
    case 0:
    case 2:
        return fft::cs1;
    case 4:
        return fft::four_levels(3.335875F);
    case 8:
        return {.bits = 4, .zero = 7.5F};
    case 16:
        return fft::cs8;
    default:
        throw InputError(fmt::format("wu_bits_per_sample is {}, not 2, 4, 8 or 16", complex_bits));
    }
}

// A unit is under a megabyte, so it is decoded whole.
class WorkUnit final : public Recording {
public:
    WorkUnit(std::string_view text, const InputSettings& settings) {
        if (trimmed(text).starts_with("<result>"))
            throw InputError("is a SETI@home result, which holds no samples; give its work unit");
        const std::size_t header_end = text.find("</workunit_header>");
        if (header_end == npos)
            throw InputError("has no complete <workunit_header>, so it is not a whole SETI@home work unit");
        const Tags header(text.substr(0, header_end));
        if (header["splitter_cfg"]["data_type"].text() == "ascii")
            throw InputError("work units with data_type ascii are not supported");

        info.sample_format = sample_format(header["splitter_cfg"].number<unsigned>("wu_bits_per_sample", 0));
        info.samples = header["data_desc"].number<std::uint32_t>("nsamples");
        info.sample_rate_hz =
            stated_rate(settings, [&] { return header["subband_desc"].number<double>("sample_rate"); });
        info.center_frequency_hz =
            stated_frequency(settings, [&] { return header["subband_desc"].number<double>("base"); });
        // A splitter that joined several of its own bins into the unit put the lowest one's centre at 0 Hz.
        info.fraction_below_zero = 0.5 / std::max(1U, header["splitter_cfg"].number<unsigned>("ifft_len", 1));
        info.start_time = stated_time(settings, [&] {
            return time_from_mjd(header["data_desc"].number<double>("time_recorded_jd", 0) - julian_date_of_mjd_zero,
                                 0);
        });
        info.source.ra_hours = to_number<double>(header["data_desc"]["start_ra"].text());
        info.source.dec_degrees = to_number<double>(header["data_desc"]["start_dec"].text());
        info.unit_header = std::make_shared<const std::string>(Tags(text)["workunit_header"].text());

        samples_ = payload(text.substr(header_end), (info.group_bytes(info.samples) + 1) / 2 * 2);
        to_usual_order(samples_, info.sample_format.bits);
    }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        const std::span<std::byte> channel_group = request.buffers.front();
        std::ranges::copy(std::as_bytes(std::span(samples_)).subspan(request.offset, channel_group.size()),
                          channel_group.begin());
        return {};
    }

private:
    Bytes samples_;
};

} // namespace

bool is_setiathome(const File& file) {
    return file.text(0, 256).find("<workunit>") != npos;
}

std::unique_ptr<Recording> open_setiathome(std::vector<File> files, const InputSettings& settings) {
    const File file = only_file(std::move(files), "work units");
    if (file.size() > max_unit_bytes)
        throw InputError(file.path(), "is over 64 MiB, too large for a SETI@home work unit");
    return with_file_context(file.path(),
                             [&] { return std::make_unique<WorkUnit>(file.text(0, max_unit_bytes), settings); });
}

} // namespace ozma
