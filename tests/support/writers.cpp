#include "tests/support/writers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace ozma::test {
namespace {

std::string padded(std::string bytes, std::size_t multiple) {
    bytes.resize((bytes.size() + multiple - 1) / multiple * multiple);
    return bytes;
}

template <typename Number>
std::string big_endian(Number number) {
    const std::string bytes = bytes_of(number);
    return {bytes.rbegin(), bytes.rend()};
}

std::string lz4_length(std::size_t length) {
    return length < 15 ? "" : std::string((length - 15) / 255, '\xFF') + static_cast<char>((length - 15) % 255);
}

// Takes the longest match among the last few bytes.
std::string lz4_block(const std::string& plain) {
    std::string block;
    std::size_t literals = 0;
    const auto sequence = [&](std::size_t at, std::size_t match) {
        block += static_cast<char>(std::min<std::size_t>(literals, 15) << 4 | std::min<std::size_t>(match, 15));
        block += lz4_length(literals) + plain.substr(at - literals, literals);
    };
    for (std::size_t at = 0; at < plain.size();) {
        std::pair<std::size_t, std::uint16_t> best{0, 0};                                         // length and distance
        const std::size_t furthest = at + 12 <= plain.size() ? std::min<std::size_t>(at, 20) : 0; // as LZ4 requires
        for (std::uint16_t distance = 1; distance <= furthest; ++distance) {
            std::size_t length = 0;
            while (at + length + 5 < plain.size() && plain[at + length] == plain[at + length - distance])
                ++length;
            best = std::max(best, {length, distance});
        }
        if (best.first < 4) {
            ++literals;
            ++at;
            continue;
        }
        sequence(at, best.first - 4);
        block += bytes_of(best.second) + lz4_length(best.first - 4);
        at += best.first;
        literals = 0;
    }
    sequence(plain.size(), 0);
    return block;
}

// One block, of a repeated byte or else as it is.
std::string zstandard_frame(const std::string& plain) {
    const bool repeats = plain.find_first_not_of(plain.front()) == std::string::npos;
    const auto size = static_cast<std::uint32_t>(plain.size());
    return bytes_of(0xFD2FB528U, '\xA0', size) + bytes_of(size << 3 | (repeats ? 3U : 1U)).substr(0, 3) +
           plain.substr(0, repeats ? 1 : size);
}

// FITS wants its first keywords in a fixed order, and numbers against column 30.
std::string fits_header(const std::vector<std::pair<std::string, std::string>>& first, const Keys& rest) {
    std::string header;
    const auto add = [&](const std::string& name, const std::string& value) {
        header += fmt::format("{:<8}= {:<70}", name, value.starts_with('\'') ? value : fmt::format("{:>20}", value));
    };
    for (const auto& [name, value] : first)
        add(name, rest.contains(name) ? rest.at(name) : value);
    for (const auto& [name, value] : rest)
        if (header.find(fmt::format("{:<8}= ", name)) == std::string::npos)
            add(name, value);
    header += "END";
    return header + std::string(2880 - header.size() % 2880, ' ');
}

} // namespace

std::string packed_codes(const std::vector<std::uint32_t>& codes, unsigned bits, bool high_first) {
    std::string bytes((codes.size() * bits + 7) / 8, '\0');
    for (std::size_t i = 0; i < codes.size(); ++i) {
        const std::size_t first = high_first && bits < 8 ? i * bits / 8 * 8 + 8 - bits - i * bits % 8 : i * bits;
        for (std::size_t bit = 0; bit < bits; ++bit)
            bytes[(first + bit) / 8] =
                static_cast<char>(bytes[(first + bit) / 8] | (codes[i] >> bit & 1) << (first + bit) % 8);
    }
    return bytes;
}

std::string guppi_block(const std::string& samples, Keys cards) {
    cards.merge(
        Keys{{"BLOCSIZE", std::to_string(samples.size())}, {"OBSNCHAN", "1"}, {"NPOL", "1"}, {"TBIN", "0.001"}});
    std::string header;
    for (const auto& [name, value] : cards)
        header += fmt::format("{:<8}= {:<70}", name, value);
    header += fmt::format("{:<80}", "END");
    return (cards.contains("DIRECTIO") ? padded(header, 512) : header) + samples;
}

std::string VdifFrame::bytes() const {
    const std::size_t header_bytes = legacy ? 16 : 32;
    std::string header = bytes_of((invalid ? 1U << 31 : 0) | (legacy ? 1U << 30 : 0) | second, epoch << 24 | number,
                                  log_channels << 24 | static_cast<std::uint32_t>((header_bytes + payload.size()) / 8),
                                  (complex ? 1U << 31 : 0) | (bits - 1) << 26 | thread << 16, word4);
    header.resize(header_bytes);
    return header + payload;
}

std::string mark5b_frame(unsigned mjd, unsigned second, unsigned number, const std::string& payload) {
    const auto time =
        static_cast<std::uint32_t>(std::stoul(fmt::format("{:03}{:05}", mjd % 1000, second), nullptr, 16));
    return bytes_of(0xABADDEEDU, 0xBEAD0000U | number, time, 0U) + payload;
}

std::string dada_file(const std::string& samples, Keys keys) {
    keys.merge(Keys{{"HDR_SIZE", "4096"}, {"NBIT", "8"}, {"NDIM", "2"}, {"TSAMP", "1000"}, {"OBS_ID", "unset"}});
    std::string header = "HDR_VERSION 1.0 # a comment\n\n";
    for (const auto& [name, value] : keys)
        header += fmt::format("{} \t{}\n", name, value);
    header.resize(std::min<std::size_t>(std::stoull(keys["HDR_SIZE"]), 16384));
    return header + samples;
}

std::string wav_chunk(const std::string& id, const std::string& body) {
    return id + bytes_of(static_cast<std::uint32_t>(body.size())) + padded(body, 2);
}

std::string wav_format(unsigned channels, unsigned bits, std::uint32_t rate_hz, bool floats, bool extensible) {
    const auto narrow = [](unsigned value) { return static_cast<std::uint16_t>(value); };
    const std::uint16_t tag = floats ? 3 : 1;
    const std::string body = bytes_of(narrow(extensible ? 0xFFFE : tag), narrow(channels), rate_hz,
                                      rate_hz * channels * bits / 8, narrow(channels * bits / 8), narrow(bits));
    return wav_chunk("fmt ", extensible ? padded(body + bytes_of(narrow(22), narrow(bits), 3U, tag), 40) : body);
}

std::string wav_file(const std::string& chunks) {
    return wav_chunk("RIFF", "WAVE" + chunks);
}

std::string sigmf_meta(const std::string& datatype, const std::string& global, const std::string& captures) {
    return fmt::format(
        R"({{"global": {{"core:version": "1.2.5", "core:datatype": "{}"{}}}, "captures": [{}], "annotations": []}})",
        datatype, global, captures);
}

std::string tar_member(const std::string& name, const std::string& content, char type) {
    std::string header = padded(name.substr(0, 100), 512);
    header.replace(124, 11, fmt::format("{:011o}", content.size()));
    header.replace(148, 9, std::string(8, ' ') + type);
    header.replace(257, 5, "ustar");
    header.replace(148, 6,
                   fmt::format("{:06o}", std::accumulate(header.begin(), header.end(), 0,
                                                         [](int sum, unsigned char c) { return sum + c; })));
    const std::string pax =
        name.size() > 100 ? tar_member("pax", fmt::format("{} path={}\n", name.size() + 10, name), 'x') : "";
    return pax + header + padded(content, 512);
}

std::string fil_word(const std::string& text) {
    return bytes_of(static_cast<std::uint32_t>(text.size())) + text;
}

std::string fil_header(std::map<std::string, std::int32_t> integers, std::map<std::string, double> reals,
                       const std::string& more) {
    integers.insert({"nbits", 32});
    reals.insert({{"fch1", 1}, {"foff", -1e-6}, {"tsamp", 1}});
    std::string header = fil_word("HEADER_START") + fil_word("source_name") + fil_word("B0329+54") + more;
    for (const auto& [name, value] : integers)
        header += fil_word(name) + bytes_of(value).substr(0, name == "signed" ? 1 : 4);
    for (const auto& [name, value] : reals)
        header += fil_word(name) + bytes_of(value);
    return header + fil_word("HEADER_END");
}

std::string presto_inf(Keys lines) {
    lines.merge(Keys{{"Object being observed", "B0329+54"},
                     {"Epoch of observation (MJD)", "60000.500000000000001"},
                     {"Width of each time series bin (sec)", "0.001"},
                     {"Dispersion measure (cm-3 pc)", "26.8"},
                     {"Central freq of low channel (MHz)", "1300.5"},
                     {"Number of channels", "100"},
                     {"Channel bandwidth (MHz)", "1"}});
    std::string text = " Data file name without suffix          =  series\n";
    for (const auto& [label, value] : lines)
        text += fmt::format(" {:<39}=  {}\n", label, value);
    return text + " Any additional notes:\n    Number of bins = few\n";
}

std::string PsrfitsFile::bytes() const {
    const auto floats = [](const std::vector<float>& values) {
        std::string packed;
        for (const float value : values)
            packed += big_endian(value);
        return packed;
    };
    std::string table;
    for (const Row& row : rows)
        table += big_endian(row.middle_s) + floats(frequencies_mhz) + floats(row.weights) + floats(row.offsets) +
                 floats(row.scales) + row.data;

    const Row& first = rows.front();
    const std::size_t data_bits = data_type == 'X' ? 1 : (data_type == 'B' ? 8 : (data_type == 'I' ? 16 : 32));
    Keys keys = subint;
    keys.merge(Keys{{"EXTNAME", "'SUBINT  '"}, {"TBIN", "1.0D-3"}, {"NBIN_PRD", "'*       '"}});
    int number = 0;
    for (const auto& [name, count, type] : {std::tuple("OFFS_SUB", std::size_t{1}, 'D'),
                                            {"DAT_FREQ", frequencies_mhz.size(), 'E'},
                                            {"DAT_WTS", first.weights.size(), 'E'},
                                            {"DAT_OFFS", first.offsets.size(), 'E'},
                                            {"DAT_SCL", first.scales.size(), 'E'},
                                            {"DATA", 8 * first.data.size() / data_bits, data_type}}) {
        keys[fmt::format("TTYPE{}", ++number)] = fmt::format("'{:<8}'", name);
        keys[fmt::format("TFORM{}", number)] = fmt::format("'{}{}'", count, type);
    }
    Keys main_keys = primary;
    main_keys.merge(Keys{{"FITSTYPE", "'PSRFITS '"}, {"OBS_MODE", "'SEARCH  '"}, {"STT_IMJD", "60000"}});
    return fits_header({{"SIMPLE", "T"}, {"BITPIX", "8"}, {"NAXIS", "0"}, {"EXTEND", "T"}}, main_keys) +
           fits_header({{"XTENSION", "'BINTABLE'"},
                        {"BITPIX", "8"},
                        {"NAXIS", "2"},
                        {"NAXIS1", std::to_string(table.size() / rows.size())},
                        {"NAXIS2", std::to_string(rows.size())},
                        {"PCOUNT", "0"},
                        {"GCOUNT", "1"},
                        {"TFIELDS", "6"}},
                       keys) +
           padded(table, 2880);
}

std::string bitshuffled(const std::string& elements, std::size_t element_bytes, std::size_t block_elements,
                        BlockCompression compression) {
    const bool compressed = compression != BlockCompression::none;
    std::string chunk = compressed ? big_endian(std::uint64_t{elements.size()}) +
                                         big_endian(static_cast<std::uint32_t>(block_elements * element_bytes))
                                   : "";
    const std::size_t whole = elements.size() / element_bytes / 8 * 8;
    for (std::size_t first = 0; first < whole; first += block_elements) {
        std::vector<std::uint32_t> bits;
        for (std::size_t bit = 0; bit < 8 * element_bytes; ++bit)
            for (std::size_t i = first; i < std::min(first + block_elements, whole); ++i)
                bits.push_back(elements[i * element_bytes + bit / 8] >> bit % 8 & 1);
        std::string block = packed_codes(bits, 1);
        if (compressed)
            block = compression == BlockCompression::lz4 ? lz4_block(block) : zstandard_frame(block);
        chunk += (compressed ? big_endian(static_cast<std::uint32_t>(block.size())) : "") + block;
    }
    return chunk + elements.substr(whole * element_bytes);
}

} // namespace ozma::test
