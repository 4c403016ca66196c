#include "tests/support/examples.hpp"

#include "tests/support/writers.hpp"

#include <fmt/core.h>

#include <bit>
#include <functional>
#include <random>
#include <utility>

namespace ozma::test {
namespace {

using Level = std::function<double(std::uint32_t)>;

Level linear(unsigned bits, bool is_signed, double zero = 0, double scale = 1) {
    return [=](std::uint32_t code) {
        return (code - (is_signed && code >> (bits - 1) != 0 ? std::exp2(bits) : 0) - zero) * scale;
    };
}

Level table(std::array<double, 4> levels) {
    return [=](std::uint32_t code) { return levels.at(code); };
}

// Draws codes, and notes what each stands for.
class Maker {
public:
    explicit Maker(unsigned seed) : random_(seed) {}

    unsigned between(unsigned least, unsigned most) {
        return least + static_cast<unsigned>(random_() % (most - least + 1));
    }
    bool flip() { return between(0, 1) == 1; }
    unsigned one_of(std::initializer_list<unsigned> values) { return values.begin()[random_() % values.size()]; }

    // With no level, the words are floats.
    void start(std::size_t streams, unsigned bits, bool complex, Level level, bool high_first = false) {
        example.streams.resize(streams);
        bits_ = bits;
        complex_ = complex;
        level_ = std::move(level);
        high_first_ = high_first;
    }

    // The next sample of each of these streams, for each of some times.
    void draw(std::size_t first_stream, std::size_t streams, std::size_t times = 1) {
        for (std::size_t i = 0; i < streams * times; ++i) {
            const float real = draw_value();
            example.streams.at(first_stream + i % streams).emplace_back(real, complex_ ? draw_value() : 0);
        }
    }

    // What was drawn since the last call. Words over a byte are big-endian if `high_first`.
    std::string take() {
        std::string bytes = packed_codes(codes_, std::min(bits_, 32U), high_first_);
        codes_.clear();
        for (auto word = bytes.begin(); high_first_ && bits_ > 8 && word != bytes.end(); word += bits_ / 8)
            std::reverse(word, word + bits_ / 8);
        return bytes;
    }

    Example example;

private:
    float draw_value() {
        if (level_) {
            codes_.push_back(static_cast<std::uint32_t>(random_() >> (32 - bits_)));
            return static_cast<float>(level_(codes_.back()));
        }
        const float value = static_cast<float>(between(0, 2000)) / 8 - 125;
        const auto wide = std::bit_cast<std::uint64_t>(double{value});
        if (bits_ == 64)
            codes_.insert(codes_.end(), {static_cast<std::uint32_t>(wide), static_cast<std::uint32_t>(wide >> 32)});
        else
            codes_.push_back(std::bit_cast<std::uint32_t>(value));
        return value;
    }

    std::mt19937 random_;
    unsigned bits_ = 8;
    bool complex_ = true;
    bool high_first_ = false;
    Level level_;
    std::vector<std::uint32_t> codes_;
};

void make_headerless(Maker& maker, Format format) {
    const std::map<Format, Format> complex_twins{{Format::ru8, Format::cu8},
                                                 {Format::rs8, Format::cs8},
                                                 {Format::rs16, Format::cs16},
                                                 {Format::rf32, Format::cf32}};
    const std::map<Format, std::pair<unsigned, Level>> kinds{{Format::cu8, {8, linear(8, false, 127.5)}},
                                                             {Format::cs8, {8, linear(8, true)}},
                                                             {Format::cs16, {16, linear(16, true)}},
                                                             {Format::cf32, {32, nullptr}},
                                                             {Format::cs1, {1, table({-1, 1})}}};
    const bool complex = kinds.contains(format);
    const auto& [bits, level] = kinds.at(complex ? format : complex_twins.at(format));
    maker.start(1, bits, complex, level);
    maker.draw(0, 1, std::size_t{4} * maker.between(1, 100));
    maker.example.bytes = maker.take();
    maker.example.settings.format = format;
    maker.example.settings.sample_rate_hz = 1000;
}

void make_guppi(Maker& maker) {
    const unsigned bits = maker.one_of({2, 4, 8, 16});
    const std::size_t channels = maker.between(1, 5);
    const std::size_t pols = maker.between(1, 2);
    const std::size_t times = std::size_t{2} * maker.between(1, 20);
    const bool time_first = maker.flip();
    Keys cards{
        {"NBITS", std::to_string(bits)}, {"OBSNCHAN", std::to_string(channels)}, {"NPOL", pols == 2 ? "4" : "1"}};
    cards.insert(time_first ? (maker.flip() ? std::pair("PKTFMT", "'SIMPLE'") : std::pair("CHANMAJ", "1"))
                            : std::pair("PKTFMT", "'1SFA'"));
    if (maker.flip())
        cards["DIRECTIO"] = "1";
    maker.start(channels * pols, bits, true, bits == 2 ? table({3.335875, 1, -1, -3.335875}) : linear(bits, true),
                bits < 8);
    for (unsigned block = 0, blocks = maker.between(1, 4); block < blocks; ++block) {
        for (std::size_t channel = 0; channel < (time_first ? 1 : channels); ++channel)
            maker.draw(channel * pols, time_first ? channels * pols : pols, times);
        cards["PKTIDX"] = std::to_string(100 + 7 * block);
        maker.example.bytes += guppi_block(maker.take(), cards);
    }
}

void make_vdif(Maker& maker) {
    VdifFrame frame{.bits = maker.one_of({1, 2, 4, 8, 16}),
                    .log_channels = maker.between(0, 3),
                    .complex = maker.flip(),
                    .legacy = maker.flip()};
    const std::map<unsigned, Level> levels{{1, table({-1, 1})},
                                           {2, table({-3.316505, -1, 1, 3.316505})},
                                           {4, linear(4, false, 8, 1 / 2.95)},
                                           {8, linear(8, false, 127.5, 1 / 35.5)},
                                           {16, linear(16, false, 32767.5)}};
    const std::size_t channels = std::size_t{1} << frame.log_channels;
    const unsigned threads = maker.between(1, 4);
    const bool orderly = maker.flip();
    const std::size_t times = 64;
    maker.start(threads * channels, frame.bits, frame.complex, levels.at(frame.bits));
    for (unsigned set = maker.between(0, 4), end = set + maker.between(2, 8); set < end; ++set)
        for (unsigned i = 0, first = orderly ? 1 : maker.between(0, 3); i < threads; ++i) {
            const unsigned thread = (first + i) % threads;
            maker.draw(thread * channels, channels, times);
            frame.payload = maker.take();
            frame.second = 1000 + set / 5;
            frame.number = set % 5;
            frame.thread = 3 * thread + 1;
            maker.example.bytes += frame.bytes();
        }
    maker.example.settings.sample_rate_hz = 5 * times;
}

void make_mark5b(Maker& maker) {
    const unsigned bits = maker.between(1, 2);
    const std::size_t channels = maker.one_of({1, 2, 4, 8, 16});
    const std::size_t times = 80000 / bits / channels;
    maker.start(channels, bits, false, bits == 1 ? table({1, -1}) : table({-3.316505, 1, -1, 3.316505}));
    maker.example.bytes = std::string(maker.flip() ? 0 : maker.between(1, 9000), 'x'); // the end of an earlier frame
    for (unsigned frame = 1; frame < 3; ++frame) {
        maker.draw(0, channels, times);
        maker.example.bytes += mark5b_frame(56821, 100 + frame / 2, frame % 2, maker.take());
    }
    maker.example.settings.sample_rate_hz = 2 * times;
    maker.example.settings.channel_count = channels;
    maker.example.settings.bits = bits;
}

void make_dada(Maker& maker) {
    const unsigned bits = maker.one_of({8, 16, 32});
    const std::size_t channels = maker.between(1, 3);
    const std::size_t pols = maker.between(1, 2);
    const bool complex = maker.flip();
    const bool big = maker.flip();
    const bool offset = bits < 32 && maker.flip();
    const std::array<std::string, 8> orders{"TFP", "TPF", "FTP", "FPT", "PTF", "PFT", "MKBF", "unset"};
    const std::string& stated = orders.at(maker.between(0, 7));
    const std::string order = stated == "MKBF" ? "PFT" : (stated == "unset" ? "TPF" : stated);
    const std::size_t times = stated == "MKBF" ? 256 : maker.between(8, 20); // in a heap
    Keys keys{{"NBIT", std::to_string(bits)},
              {"NCHAN", std::to_string(channels)},
              {"NPOL", std::to_string(pols)},
              {"NDIM", complex ? "2" : "1"},
              {"ENDIAN", big ? "BIG" : "LITTLE"},
              {"HDR_SIZE", std::to_string(maker.one_of({512, 4096, 8192}))},
              {"ENCODING", offset ? "OFFSETBINARY" : "TWOSCOMPLEMENT"},
              {"FILE_SIZE", "22011707392"}};
    keys[stated == "MKBF" ? "INSTRUMENT" : "ORDER"] = stated;
    keys["RESOLUTION"] = std::to_string(times * channels * pols * (complex ? 2 : 1) * bits / 8);
    maker.start(channels * pols, bits, complex,
                bits == 32 ? nullptr : linear(bits, !offset, offset ? std::exp2(bits - 1) : 0), big);
    const std::map<char, std::size_t> lengths{{'T', times}, {'F', channels}, {'P', pols}};
    for (std::size_t i = 0, end = maker.between(1, 3) * times * channels * pols; i < end; ++i) {
        std::map<char, std::size_t> at;
        std::size_t rest = i;
        for (const char axis : {order[2], order[1], order[0]})
            at[axis] = std::exchange(rest, rest / lengths.at(axis)) % lengths.at(axis);
        maker.draw(at['F'] * pols + at['P'], 1);
    }
    maker.example.bytes = dada_file(maker.take(), keys);
}

void make_wav(Maker& maker) {
    const bool floats = maker.flip();
    const unsigned bits = floats ? maker.one_of({32, 64}) : maker.one_of({8, 16, 24, 32});
    const unsigned channels = maker.one_of({1, 2, 4});
    const std::size_t streams = (channels + 1) / 2;
    maker.start(streams, bits, channels > 1, floats ? nullptr : linear(bits, bits > 8, bits > 8 ? 0 : 128));
    const std::string format = wav_chunk("JUNK", "odd") + wav_format(channels, bits, 1000, floats, maker.flip());
    maker.draw(0, streams, maker.between(1, 200));
    const std::string samples = maker.take();
    const std::string rest = wav_chunk("data", samples) + (maker.flip() ? wav_chunk("LIST", "INFO") : "");
    const std::string unsized = bytes_of(0xFFFFFFFFU);
    maker.example.bytes =
        maker.flip()
            ? wav_file(format + rest)
            : "RF64" + unsized + "WAVE" +
                  wav_chunk("ds64", bytes_of(std::uint64_t{0}, std::uint64_t{samples.size()}, std::uint64_t{0}, 0U)) +
                  format + "data" + unsized + rest.substr(8);
}

// The seed goes through all 28 datatypes.
void make_sigmf(Maker& maker, unsigned seed) {
    constexpr std::array<std::string_view, 14> types{"f32_le", "f32_be", "f64_le", "f64_be", "i32_le",
                                                     "i32_be", "u32_le", "u32_be", "i16_le", "i16_be",
                                                     "u16_le", "u16_be", "i8",     "u8"};
    const std::string type(types.at(seed / 2 % types.size()));
    const bool complex = seed % 2 == 0;
    const auto bits = static_cast<unsigned>(std::stoul(type.substr(1)));
    const double half = std::exp2(bits - 1);
    const std::size_t channels = maker.between(1, 3);
    maker.start(channels, bits, complex,
                type[0] == 'f' ? nullptr : linear(bits, type[0] == 'i', type[0] == 'u' ? half : 0, 1 / half),
                type.ends_with("be"));
    std::string data;
    std::string captures;
    for (unsigned capture = maker.between(1, 3); capture > 0; --capture) {
        const unsigned header_bytes = maker.between(0, 5);
        captures +=
            fmt::format(R"({{"core:sample_start": {}, "core:header_bytes": {}, "core:frequency": {}e6}}{})",
                        maker.example.streams[0].size(), header_bytes, maker.between(1, 2), capture > 1 ? "," : "");
        maker.draw(0, channels, maker.between(1, 80));
        data += std::string(header_bytes, 'h') + maker.take();
    }
    const std::string meta = sigmf_meta(
        (complex ? "c" : "r") + type,
        fmt::format(R"(, "core:sample_rate": 1e3, "core:num_channels": {}, "core:trailing_bytes": 3)", channels),
        captures);
    const std::string stem = std::string(maker.flip() ? 3 : 120, 'f') + "/scan";
    const std::array members{tar_member(stem + ".sigmf-meta", meta), tar_member(stem + ".sigmf-data", data + "end")};
    const bool meta_first = maker.flip();
    maker.example.bytes = tar_member("folder/", "", '5') + members.at(meta_first ? 0 : 1) +
                          members.at(meta_first ? 1 : 0) + std::string(1024, '\0');
}

void make_fil(Maker& maker) {
    const unsigned bits = maker.one_of({1, 2, 4, 8, 16, 32});
    const bool is_signed = bits == 8 && maker.flip();
    const int coarse_bins = static_cast<int>(maker.between(64, 70));
    const int channels = coarse_bins * static_cast<int>(maker.between(1, 3));
    maker.start(static_cast<std::size_t>(channels), bits, false, bits == 32 ? nullptr : linear(bits, is_signed));
    maker.draw(0, static_cast<std::size_t>(channels), maker.between(1, 9));
    maker.example.bytes =
        fil_header(
            {{"nchans", channels}, {"nbits", static_cast<int>(bits)}, {"nfpc", coarse_bins}, {"signed", is_signed}}) +
        maker.take();
}

void make_tim(Maker& maker) {
    maker.start(1, 32, false, nullptr);
    maker.draw(0, 1, maker.between(1, 300));
    maker.example.bytes =
        fil_header({{"data_type", 2}, {"nchans", maker.flip() ? 1 : 64}}, {{"refdm", 26.8}}) + maker.take();
}

// Scales, offsets and weights are short binary fractions, so that the powers are exact.
void make_psrfits(Maker& maker) {
    const unsigned bits = maker.one_of({1, 2, 4, 8, 16, 32});
    const bool is_signed = bits == 16 || (bits == 8 && maker.flip());
    const std::size_t channels = std::size_t{8} * maker.between(1, 4);
    const std::size_t spectra = maker.between(1, 6); // in a row
    const auto [products, type] =
        std::array{std::pair(1U, "'AA+BB'"), std::pair(2U, "'AABB'"), std::pair(2U, "'AA+BB'"),
                   std::pair(4U, "'AABBCRCI'"), std::pair(4U, "'IQUV'")}
            .at(maker.between(0, 4));
    const std::size_t summed = products == 1 || type == std::string("'IQUV'") ? 1 : 2;
    const double zero = maker.flip() ? 0 : 1.5;
    PsrfitsFile file{.subint = {{"NCHAN", std::to_string(channels)},
                                {"NPOL", std::to_string(products)},
                                {"POL_TYPE", type},
                                {"NBITS", std::to_string(bits)},
                                {"NSBLK", std::to_string(spectra)},
                                {"SIGNINT", bits == 8 && is_signed ? "1" : "0"},
                                {"ZERO_OFF", zero == 0 ? "'*'" : "1.5"}},
                     .data_type = bits == 32 ? 'E' : (bits == 16 ? 'I' : (maker.flip() ? 'B' : 'X'))};
    const float step_mhz = maker.flip() ? 0.1F : -0.1F;
    for (std::size_t channel = 0; channel < channels; ++channel)
        file.frequencies_mhz.push_back(1400 + step_mhz * static_cast<float>(channel));
    const auto fractions = [&](std::size_t count) {
        std::vector<float> values(count);
        std::ranges::generate(values, [&] { return static_cast<float>(maker.between(1, 4)) / 2; });
        return values;
    };

    maker.start(products * channels, bits, false, bits == 32 ? nullptr : linear(bits, is_signed), true);
    std::vector<std::vector<std::complex<float>>> totals(channels);
    for (unsigned index = 0, rows = maker.between(1, 4); index < rows; ++index) {
        maker.draw(0, products * channels, spectra);
        const PsrfitsFile::Row& row = file.rows.emplace_back(
            PsrfitsFile::Row{maker.take(), (index + 0.5) * static_cast<double>(spectra) * 1e-3, fractions(channels),
                             fractions(products * channels), fractions(products * channels)});
        for (std::size_t channel = 0; channel < channels; ++channel)
            for (std::size_t time = index * spectra; time < (index + 1) * spectra; ++time) {
                double total = 0;
                for (std::size_t at = channel; at < summed * channels; at += channels)
                    total += (maker.example.streams[at][time].real() - zero) * row.scales[at] + row.offsets[at];
                totals[channel].emplace_back(total * row.weights[channel]);
            }
    }
    maker.example.streams = totals;
    maker.example.bytes = file.bytes();
}

} // namespace

Example random_example(Format format, unsigned seed) {
    const std::map<Format, std::function<void(Maker&)>> makers{
        {Format::guppi, make_guppi},
        {Format::vdif, make_vdif},
        {Format::mark5b, make_mark5b},
        {Format::dada, make_dada},
        {Format::wav, make_wav},
        {Format::fil, make_fil},
        {Format::tim, make_tim},
        {Format::psrfits, make_psrfits},
        {Format::sigmf, [&](Maker& maker) { make_sigmf(maker, seed); }}};
    Maker maker(seed);
    if (makers.contains(format))
        makers.at(format)(maker);
    else
        make_headerless(maker, format);
    return maker.example;
}

} // namespace ozma::test
