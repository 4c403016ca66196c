// Writes each format from its specification, with none of the readers' code.
#pragma once

#include "pipeline/input/filterbank/bitshuffle.hpp"

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace ozma::test {

/// A header's names and values. Each writer has usual ones for those that are left out.
using Keys = std::map<std::string, std::string>;

/// Little-endian, one after another.
template <typename... Numbers>
std::string bytes_of(Numbers... numbers) {
    return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

template <typename Number>
std::string bytes_of(const std::vector<Number>& numbers) {
    return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

/// Codes of 1 to 32 bits. Those smaller than a byte fill it from the low bits, unless `high_first`.
std::string packed_codes(const std::vector<std::uint32_t>& codes, unsigned bits, bool high_first = false);

std::string guppi_block(const std::string& samples, Keys cards = {});

/// 8-bit real samples, in the first half of 2020.
struct VdifFrame {
    std::uint32_t second = 0;
    std::uint32_t number = 0;
    std::uint32_t thread = 0;
    std::string payload = std::string(8, '\0');
    std::uint32_t bits = 8;
    std::uint32_t log_channels = 0;
    bool complex = false;
    bool invalid = false;
    bool legacy = false;
    std::uint32_t epoch = 40;
    std::uint32_t word4 = 0;

    [[nodiscard]] std::string bytes() const;
};

/// `payload` has 10000 bytes.
std::string mark5b_frame(unsigned mjd, unsigned second, unsigned number, const std::string& payload);

std::string dada_file(const std::string& samples, Keys keys = {});

std::string wav_chunk(const std::string& id, const std::string& body);
std::string wav_format(unsigned channels, unsigned bits, std::uint32_t rate_hz, bool floats = false,
                       bool extensible = false);
std::string wav_file(const std::string& chunks);

/// `global` and `captures` are JSON text: more members of the one, each after a comma, and the items of the other.
std::string sigmf_meta(const std::string& datatype, const std::string& global = "", const std::string& captures = "");
/// A long name gets a pax header.
std::string tar_member(const std::string& name, const std::string& content, char type = '0');

/// A keyword or a text of a SIGPROC header.
std::string fil_word(const std::string& text);
/// `more` goes in as it is, before the numbers.
std::string fil_header(std::map<std::string, std::int32_t> integers, std::map<std::string, double> reals = {},
                       const std::string& more = "");

/// `lines` are by their labels.
std::string presto_inf(Keys lines = {});

/// A PSRFITS file in search mode. All rows have as many values, and a text among the keys has its quotes.
struct PsrfitsFile {
    struct Row {
        std::string data;
        double middle_s = 0;
        std::vector<float> weights;
        std::vector<float> offsets;
        std::vector<float> scales;
    };

    Keys primary{};
    Keys subint{}; ///< NCHAN and NBITS at least
    std::vector<float> frequencies_mhz{};
    std::vector<Row> rows{};
    char data_type = 'B';

    [[nodiscard]] std::string bytes() const;
};

/// A chunk as HDF5's bitshuffle filter stores it.
std::string bitshuffled(const std::string& elements, std::size_t element_bytes, std::size_t block_elements,
                        BlockCompression compression);

} // namespace ozma::test
