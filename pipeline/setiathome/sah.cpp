#include "pipeline/setiathome/sah.hpp"

#include "pipeline/input/file.hpp"
#include "pipeline/input/tags.hpp"

#include <fmt/core.h>

namespace ozma::multibeam {
namespace {

constexpr std::size_t max_file_bytes = std::size_t{256} << 20;
constexpr std::size_t max_header_bytes = std::size_t{4} << 20;
constexpr std::string_view header_end = "</workunit_header>";
constexpr std::string_view version_tag = "ozma_format_version";

constexpr unsigned bit_of(Kind kind) {
    return 1U << static_cast<unsigned>(kind);
}

constexpr unsigned every = ~0U;
constexpr unsigned gaussian = bit_of(Kind::gaussian);
constexpr unsigned pulse = bit_of(Kind::pulse);

constexpr std::array<Field, 24> all_fields{{
    {"peak_power", &Signal::peak_power, every},
    {"mean_power", &Signal::mean_power, every},
    {"time", &Signal::time_jd, every},
    {"ra", &Signal::ra_h, every},
    {"decl", &Signal::dec_deg, every},
    {"q_pix", nullptr, every},
    {"delay", &Signal::delay_s, bit_of(Kind::autocorr)},
    {"freq", &Signal::frequency_hz, every},
    {"detection_freq", &Signal::detection_frequency_hz, every},
    {"barycentric_freq", nullptr, every},
    {"fft_len", &Signal::fft_len, every},
    {"chirp_rate", &Signal::chirp_hz_per_s, every},
    {"rfi_checked", nullptr, every},
    {"rfi_found", nullptr, every},
    {"reserved", nullptr, every},
    {"sigma", &Signal::sigma, gaussian},
    {"chisqr", &Signal::chisqr, gaussian},
    {"null_chisqr", &Signal::null_chisqr, gaussian},
    {"period", &Signal::period_s, pulse | bit_of(Kind::triplet)},
    {"snr", &Signal::snr, pulse},
    {"thresh", &Signal::thresh, pulse},
    {"score", nullptr, gaussian | pulse},
    {"max_power", &Signal::max_power, gaussian},
    {"len_prof", &Signal::len_prof, pulse},
}};

std::string opening(std::string_view header) {
    return fmt::format("<result>\n<workunit_header>\n  {}\n{}\n", replaced(header, "\r\n", "\n"), header_end);
}

// A profile as SETI@home writes it: a line ends after the first comma beyond `columns`, and `length` counts every
// character.
std::string pot_text(std::span<const std::uint8_t> pot) {
    constexpr std::size_t columns = 73;
    constexpr std::string_view new_line = "\n    ";
    std::string text(new_line);
    for (std::size_t i = 0; i < pot.size(); ++i) {
        if (text.size() - text.rfind('\n') > columns + 1)
            text += new_line;
        text += std::to_string(pot[i]) + (i + 1 < pot.size() ? "," : "");
    }
    text += "\n  ";
    return fmt::format("  <pot length={} encoding=\"x-csv\">{}</pot>\n", text.size(), text);
}

std::string signal_text(const Signal& signal, std::string_view prefix) {
    const std::string tag = std::string(prefix) + name_of(kind_names, signal.kind);
    std::string text = "<" + tag + ">\n";
    for (const Field& field : fields_of(signal.kind))
        text += fmt::format("  <{0}>{1:.14g}</{0}>\n", field.tag, field.value != nullptr ? signal.*field.value : 0);
    return text + (signal.pot.empty() ? "" : pot_text(signal.pot)) + "</" + tag + ">\n";
}

Signal parse_signal(Kind kind, const Tags& tags) {
    Signal signal{.kind = kind};
    for (const Field& field : fields_of(kind))
        if (field.value != nullptr)
            signal.*field.value = tags.number<double>(field.tag);
    return signal;
}

SignalSet parse_signals(std::string_view text) {
    SignalSet findings;
    for (std::size_t open = text.find('<'); open != std::string_view::npos; open = text.find('<', open + 1)) {
        const std::string_view start = text.substr(open + 1, 32);
        const std::string_view tag = start.substr(0, start.find('>'));
        const bool best = tag.starts_with("best_");
        const auto kind = std::ranges::find(kind_names, tag.substr(best ? 5 : 0), &Named<Kind>::name);
        if (kind == kind_names.end())
            continue;
        const Tags element = Tags(text.substr(open))[tag];
        if (element.text().empty())
            throw InputError(fmt::format("is cut short inside a <{}>; fetch it again", tag));
        if (element.all("peak_power").size() > 1 || (best && findings.best[kind->value]))
            throw InputError(fmt::format("has a <{}> that is left open or given twice; fetch it again", tag));
        open += element.text().size();
        if (const Signal signal = parse_signal(kind->value, element); !best)
            findings.reported.push_back(signal);
        else if (signal.fft_len > 0) // all zeros stand for none
            findings.best[signal.kind] = signal;
    }
    return findings;
}

} // namespace

std::vector<Field> fields_of(Kind kind) {
    std::vector<Field> fields;
    std::ranges::copy_if(all_fields, std::back_inserter(fields),
                         [&](const Field& field) { return (field.kinds & bit_of(kind)) != 0; });
    return fields;
}

std::string sah_text(std::string_view header, const Outcome& outcome) {
    std::string text = opening(header);
    text += fmt::format("<{0}>{1}</{0}>\n", version_tag, sah_format_version);
    for (const Signal& signal : outcome.findings.reported)
        text += signal_text(signal, "");
    if (outcome.overflowed) // SETI@home's client stops there, and leaves the file open
        return text;
    for (const Named<Kind>& kind : kind_names)
        if (const std::optional<Signal>& best = outcome.findings.best[kind.value]; best || kind.value == Kind::gaussian)
            text += signal_text(best.value_or(Signal{.kind = kind.value}), "best_");
    return text + "<setiathome_version>8.00</setiathome_version>\n</result>\n";
}

Sah parse_sah(std::string_view text) {
    if (text.substr(0, 256).find("<result>") == std::string_view::npos)
        throw InputError("is not a SETI@home result; give a result.sah, or the folder that holds one");
    const std::size_t end = text.find(header_end);
    const Tags header = Tags(text)["workunit_header"];
    if (end == std::string_view::npos && text.find("<workunit_header>") != std::string_view::npos)
        throw InputError("has no end to its <workunit_header>; fetch it again");
    if (text.find("<result>") != text.rfind("<result>"))
        throw InputError("holds more than one result; give each in a file of its own");
    const std::string_view body = text.substr(end == std::string_view::npos ? 0 : end);
    if (Tags(body).number<int>(version_tag, sah_format_version) > sah_format_version)
        throw InputError("is from a later Ozma; upgrade to read it");

    Sah sah{std::string(header["name"].text()), std::string(Tags(body)["setiathome_version"].text()),
            parse_signals(body), std::string(header.text())};
    const bool overflowed = sah.findings.reported.size() >= header.number<std::size_t>("max_signals", 30);
    if (!overflowed && body.find("</result>") == std::string_view::npos)
        throw InputError("is cut short: it has no </result>, and too few signals for an overflow; fetch it again");
    return sah;
}

Sah read_sah(const std::filesystem::path& path) {
    const File file(path);
    const std::string text = file.text(0, file.size() > max_file_bytes ? 0 : max_file_bytes);
    return with_file_context(path, [&] { return parse_sah(text); });
}

bool is_own_sah(const std::filesystem::path& path) {
    std::error_code ignored;
    return is_regular_file(path, ignored) && !Tags(File(path).text(0, max_header_bytes))[version_tag].text().empty();
}

bool is_sah_of(const std::filesystem::path& path, std::string_view header) {
    const std::string start = opening(header);
    return is_own_sah(path) && File(path).text(0, start.size()) == start;
}

} // namespace ozma::multibeam
