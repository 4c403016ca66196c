#pragma once

#include "pipeline/input/file.hpp"

#include <map>
#include <optional>

namespace ozma {

/// The 80-character cards before each block of a GUPPI RAW file.
class GuppiHeader {
public:
    static constexpr std::size_t card_bytes = 80;

    /// Empty if the file ends within the header. Throws InputError if there is no header at `offset`.
    static std::optional<GuppiHeader> read(const File& file, std::uint64_t offset);

    /// Whether `text` starts with a card of the form NAME = VALUE.
    static bool starts_with_card(std::string_view text);

    /// Through the END card, without padding.
    [[nodiscard]] std::size_t bytes() const { return bytes_; }

    /// Without quotes and blanks; empty if there is no such card.
    [[nodiscard]] std::string text(const std::string& name) const;
    /// Throws InputError if the card is there but holds no number.
    [[nodiscard]] std::optional<double> number(const std::string& name) const;
    /// A whole number, not negative. Without `usual`, the card must be there.
    [[nodiscard]] std::uint64_t count(const std::string& name, std::optional<std::uint64_t> usual = {}) const;

private:
    std::filesystem::path path_;
    std::size_t bytes_ = 0;
    std::map<std::string, std::string> cards_;
};

} // namespace ozma
