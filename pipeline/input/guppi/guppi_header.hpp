#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/text_header.hpp"

namespace ozma {

/// The 80-character cards before each block of a GUPPI RAW file.
class GuppiHeader : public TextHeader {
public:
    static constexpr std::size_t card_bytes = 80;

    /// Empty if the file ends within the header. Throws InputError if there is no header at `offset`.
    static std::optional<GuppiHeader> read(const File& file, std::uint64_t offset);

    /// Whether `text` starts with a card of the form NAME = VALUE.
    static bool starts_with_card(std::string_view text);

    /// Through the END card, without padding.
    [[nodiscard]] std::size_t bytes() const { return bytes_; }

private:
    using TextHeader::TextHeader;

    std::size_t bytes_ = 0;
};

} // namespace ozma
