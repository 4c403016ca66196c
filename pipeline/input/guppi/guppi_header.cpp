#include "pipeline/input/guppi/guppi_header.hpp"

#include "pipeline/core/names.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

constexpr std::size_t max_cards = 4096;
constexpr std::size_t cards_per_read = 128;

// A quoted value ends at its closing quote, a bare one at a comment.
std::string_view card_value(std::string_view card) {
    const std::string_view value = trimmed(card.substr(9));
    if (value.starts_with('\''))
        return trimmed(value.substr(1, value.find('\'', 1) - 1));
    return trimmed(value.substr(0, value.find('/')));
}

bool is_printable(char c) {
    return c >= ' ' && c <= '~';
}

} // namespace

bool GuppiHeader::starts_with_card(std::string_view text) {
    return text.size() >= card_bytes && text[8] == '=' && std::ranges::all_of(text.substr(0, card_bytes), is_printable);
}

std::optional<GuppiHeader> GuppiHeader::read(const File& file, std::uint64_t offset) {
    GuppiHeader header(file.path());
    std::string cards;
    for (std::size_t index = 0; index < max_cards; ++index) {
        if (index % cards_per_read == 0)
            cards = file.text(offset + header.bytes_, cards_per_read * card_bytes);
        const std::string_view card = std::string_view(cards).substr(index % cards_per_read * card_bytes, card_bytes);
        if (card.size() < card_bytes)
            return std::nullopt;
        if (index == 0 && !starts_with_card(card))
            throw InputError(file.path(), fmt::format("has no GUPPI RAW header at byte {}; it is damaged there, or "
                                                      "of another format",
                                                      offset));
        header.bytes_ += card_bytes;
        if (card.starts_with("END "))
            return header;
        if (card[8] == '=')
            header.add(trimmed(card.substr(0, 8)), card_value(card));
    }
    throw InputError(file.path(), fmt::format("the header at byte {} has no END within {} cards", offset, max_cards));
}

} // namespace ozma
