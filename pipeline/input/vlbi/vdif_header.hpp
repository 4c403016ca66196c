#pragma once

#include "pipeline/input/file.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>

namespace ozma {

/// The start of a VDIF frame.
class VdifHeader {
public:
    static constexpr std::size_t max_bytes = 32;

    /// Missing bytes count as zeros.
    explicit VdifHeader(std::span<const std::byte> bytes) {
        std::copy_n(bytes.begin(), std::min(bytes.size(), max_bytes),
                    std::as_writable_bytes(std::span(words_)).begin());
    }

    /// A legacy header of real samples and one thread, which says all that a Mark5B header does.
    static VdifHeader legacy_of(std::uint32_t second, std::uint32_t frame_number, std::uint32_t frame_bytes,
                                std::uint32_t channels, std::uint32_t bits) {
        const std::array<std::uint32_t, 4> words{
            1U << 30 | second, frame_number,
            static_cast<std::uint32_t>(std::countr_zero(channels)) << 24 | frame_bytes / 8, (bits - 1) << 26};
        return VdifHeader(std::as_bytes(std::span(words)));
    }

    VdifHeader(const File& file, std::uint64_t offset) {
        file.text(offset, max_bytes).copy(reinterpret_cast<char*>(words_.data()), max_bytes);
    }

    [[nodiscard]] bool invalid() const { return field(0, 31, 1) != 0; }
    [[nodiscard]] bool legacy() const { return field(0, 30, 1) != 0; }
    [[nodiscard]] std::uint32_t second() const { return field(0, 0, 30); }
    [[nodiscard]] std::uint32_t frame_number() const { return field(1, 0, 24); }
    [[nodiscard]] std::uint32_t version() const { return field(2, 29, 3); }
    [[nodiscard]] std::size_t channels() const { return std::size_t{1} << field(2, 24, 5); }
    [[nodiscard]] std::size_t frame_bytes() const { return std::size_t{8} * field(2, 0, 24); }
    [[nodiscard]] std::size_t header_bytes() const { return legacy() ? 16 : max_bytes; }
    [[nodiscard]] bool complex() const { return field(3, 31, 1) != 0; }
    [[nodiscard]] unsigned bits() const { return field(3, 26, 5) + 1; }
    [[nodiscard]] std::size_t time_step_bits() const { return channels() * bits() * (complex() ? 2 : 1); }
    [[nodiscard]] std::uint32_t thread() const { return field(3, 16, 10); }
    [[nodiscard]] std::uint32_t station() const { return field(3, 0, 16); }
    /// The extended data version, which says what the header's second half holds.
    [[nodiscard]] std::uint32_t edv() const { return legacy() ? 0 : field(4, 24, 8); }

    /// The day from which second() counts.
    [[nodiscard]] std::chrono::sys_days epoch() const {
        const std::uint32_t half_years = field(1, 24, 6);
        return std::chrono::year(2000 + static_cast<int>(half_years / 2)) / (half_years % 2 == 0 ? 1 : 7) / 1;
    }

    /// Versions 1 and 3 state a channel's bandwidth, which real samples need twice the rate to cover.
    [[nodiscard]] std::optional<double> sample_rate_hz() const {
        if ((edv() != 1 && edv() != 3) || field(4, 0, 23) == 0)
            return std::nullopt;
        return field(4, 0, 23) * (field(4, 23, 1) != 0 ? 1e6 : 1e3) * (complex() ? 1 : 2);
    }

    /// Whether both frames have the same size and kind of samples.
    [[nodiscard]] bool same_layout(const VdifHeader& other) const {
        return legacy() == other.legacy() && words_[2] == other.words_[2] && field(3, 26, 6) == other.field(3, 26, 6);
    }

private:
    [[nodiscard]] std::uint32_t field(std::size_t word, unsigned first_bit, unsigned bits) const {
        return (words_.at(word) >> first_bit) & ((1U << bits) - 1);
    }

    std::array<std::uint32_t, max_bytes / 4> words_{};
};

} // namespace ozma
