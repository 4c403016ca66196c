#include "pipeline/input/sigmf/tar.hpp"

#include "pipeline/error.hpp"
#include "pipeline/number.hpp"

#include <fmt/core.h>

#include <numeric>

namespace ozma {
namespace {

constexpr std::size_t block_bytes = 512;
constexpr std::size_t max_extension_bytes = 16384;
constexpr std::size_t max_headers = 30000;

std::string text_field(std::string_view header, std::size_t offset, std::size_t length) {
    const std::string_view field = header.substr(offset, length);
    return std::string(field.substr(0, field.find('\0')));
}

// Octal text or, with the top bit set, big-endian binary.
std::uint64_t number_field(std::string_view header, std::size_t offset, std::size_t length) {
    const std::string_view field = header.substr(offset, length);
    const bool binary = (field[0] & 0x80) != 0;
    std::uint64_t value = 0;
    for (const char c : field.substr(binary ? 1 : 0))
        if (binary)
            value = value << 8 | static_cast<unsigned char>(c);
        else if (c >= '0' && c <= '7')
            value = value << 3 | static_cast<unsigned>(c - '0');
    return value;
}

bool has_right_checksum(std::string header) {
    const std::uint64_t stated = number_field(header, 148, 8);
    header.replace(148, 8, 8, ' ');
    return stated == std::accumulate(header.begin(), header.end(), std::uint64_t{0},
                                     [](std::uint64_t sum, unsigned char c) { return sum + c; });
}

// What extension headers say of the next member.
struct Overrides {
    std::optional<std::string> name;
    std::optional<std::uint64_t> bytes;
    bool sparse = false;

    // Records of the form "LENGTH KEY=VALUE\n".
    void take_pax(std::string_view records) {
        while (const auto length = to_number<std::size_t>(records.substr(0, records.find(' ')))) {
            const std::size_t key = records.find(' ') + 1;
            if (*length <= key || *length > records.size())
                return;
            const std::string_view record = records.substr(key, *length - key - 1);
            if (record.starts_with("path="))
                name = record.substr(5);
            else if (record.starts_with("size="))
                bytes = to_number<std::uint64_t>(record.substr(5));
            sparse = sparse || record.starts_with("GNU.sparse.");
            records.remove_prefix(*length);
        }
    }
};

} // namespace

bool is_tar(const File& file) {
    return file.text(257, 5) == "ustar";
}

std::vector<TarMember> list_tar(const File& file) {
    std::vector<TarMember> members;
    Overrides next;
    std::uint64_t offset = 0;
    for (std::size_t count = 0; count < max_headers; ++count) {
        const std::string header = file.text(offset, block_bytes);
        if (header.size() < block_bytes || header.find_first_not_of('\0') == std::string::npos)
            return members;
        if (!has_right_checksum(header))
            throw InputError(file.path(), fmt::format("the archive is damaged at byte {}", offset));
        offset += block_bytes;

        const char type = header[156];
        std::uint64_t bytes = number_field(header, 124, 12);
        const auto body = [&] { return file.text(offset, std::min<std::uint64_t>(bytes, max_extension_bytes)); };
        if (type == 'x') {
            next.take_pax(body());
        } else if (type == 'L') {
            next.name = text_field(body(), 0, max_extension_bytes);
        } else {
            if (type == 'S' || next.sparse)
                throw InputError(file.path(), "holds a sparse file; unpack it with tar first");
            bytes = next.bytes.value_or(bytes);
            const std::string prefix = header[262] == '\0' ? text_field(header, 345, 155) : ""; // GNU has none
            if (type == '0' || type == '\0')
                members.push_back(
                    {next.name.value_or((prefix.empty() ? "" : prefix + "/") + text_field(header, 0, 100)), offset,
                     bytes});
            next = {};
        }
        offset += (std::min(bytes, file.size()) + block_bytes - 1) / block_bytes * block_bytes;
    }
    throw InputError(file.path(), fmt::format("the archive has over {} entries", max_headers));
}

} // namespace ozma
