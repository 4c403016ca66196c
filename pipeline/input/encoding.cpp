#include "pipeline/input/encoding.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

constexpr std::size_t fewest_codes = 16;

// A tone that fills the range spends four times as long in its outer sixteenths as in its middle ones.
constexpr std::uint64_t wide_parts = 16;
constexpr std::size_t plain_ratio = 5;

// Over one step either way, even the tail of a Gaussian at three sigma changes less than this.
constexpr std::size_t most_imbalance = 32;

} // namespace

std::vector<std::byte> probe_bytes(std::uint64_t size, std::size_t record_bytes, const ReadBytes& read) {
    constexpr std::uint64_t most_pieces = 16;
    constexpr std::size_t usual_piece_bytes = 16384;
    const std::uint64_t records = size / record_bytes;
    const std::uint64_t piece_records = std::max<std::size_t>(usual_piece_bytes / record_bytes, 1);
    const std::uint64_t pieces = records > most_pieces * piece_records ? most_pieces : 1;
    const std::size_t piece_bytes = (pieces > 1 ? piece_records : records) * record_bytes;
    std::vector<std::byte> bytes(pieces * piece_bytes);
    for (std::uint64_t i = 0; i < pieces && piece_bytes > 0; ++i)
        read(records / pieces * i * record_bytes, std::span(bytes).subspan(i * piece_bytes, piece_bytes));
    return bytes;
}

std::vector<std::byte> probe_bytes(const Recording& recording) {
    const RecordingInfo& info = recording.info;
    return probe_bytes(info.group_bytes(info.samples), info.group_bytes(info.step_bits() % 8 == 0 ? 1 : 8),
                       [&](std::uint64_t offset, std::span<std::byte> piece) {
                           for (const Gap& gap : recording.read({offset, {info.channel_groups / 2}, {piece}}))
                               std::ranges::fill(piece.first(gap.end).subspan(gap.begin), std::byte{0});
                       });
}

Codes::Codes(std::span<const std::byte> packed, unsigned bits, bool big_endian)
    : range_(std::uint64_t{1} << bits), values_(bits < 4 ? 0 : 8 * packed.size() / bits) {
    const auto byte_at = [&](std::size_t at) { return std::to_integer<std::uint32_t>(packed[at]); };
    const std::size_t bytes = bits / 8;
    for (std::size_t i = 0; i < values_.size(); ++i) {
        values_[i] = bits == 4 ? byte_at(i / 2) >> i % 2 * 4 & 15 : 0;
        for (std::size_t j = 0; j < bytes; ++j)
            values_[i] |= byte_at(i * bytes + j) << 8 * (big_endian ? bytes - 1 - j : j);
    }

    constexpr std::size_t most_steps = 4096;
    std::vector<std::uint64_t> steps;
    for (std::size_t i = 1; i < values_.size(); i += values_.size() / most_steps | 1)
        if (const std::uint64_t ahead = (range_ + values_[i] - values_[i - 1]) % range_; ahead != 0)
            steps.push_back(std::min(ahead, range_ - ahead));
    if (!steps.empty()) {
        std::ranges::nth_element(steps, steps.begin() + std::ssize(steps) / 2);
        typical_step_ = steps[steps.size() / 2];
    }
}

std::size_t Codes::count_in(std::uint64_t first, std::uint64_t end) const {
    return static_cast<std::size_t>(
        std::ranges::count_if(values_, [&](std::uint32_t value) { return first <= value && value < end; }));
}

// The two codes that touch the cut do not count, since clipped and blanked samples pile up there. But signed noise of
// under one count has hardly any other negative value than -1, which is then about as common as +1.
Codes::Sides Codes::beside(std::uint64_t cut, std::uint64_t reach) const {
    const std::uint64_t last = (cut + range_ - 1) % range_;
    Sides sides{count_in(last - reach, last), count_in(cut + 1, cut + 1 + reach)};
    if (cut == 0) {
        const std::size_t minus_ones = count_in(last, range_);
        const std::size_t ones = count_in(1, 2);
        if (20 * minus_ones > values_.size() && minus_ones < 2 * ones && ones < 2 * minus_ones)
            sides.below += minus_ones;
    }
    return sides;
}

// Whether one hump of noise lies across the cut. Faint noise at one end of the range and a strong line at the other
// also put codes on both sides. But those are far from equally common, or both grow much more common away from the cut.
bool Codes::flow_across(std::uint64_t cut) const {
    const std::uint64_t step = std::min(typical_step_, range_ / wide_parts);
    const Sides near = beside(cut, step);
    const Sides wider = beside(cut, 2 * step);
    const bool is_valley = wider.below > 3 * near.below && wider.above > 3 * near.above;
    return near.fewer() >= fewest_codes && most_imbalance * near.fewer() > std::max(near.below, near.above) &&
           !is_valley;
}

std::optional<Encoding> Codes::evident_encoding() const {
    if (values_.empty())
        return std::nullopt;
    const std::size_t at_zero = beside(0, range_ / wide_parts).fewer();
    const std::size_t halfway = beside(range_ / 2, range_ / wide_parts).fewer();
    if (at_zero > plain_ratio * halfway && flow_across(0))
        return Encoding::twos_complement;
    if (halfway > plain_ratio * at_zero && flow_across(range_ / 2))
        return Encoding::offset_binary;
    return std::nullopt;
}

bool Codes::stay_clear_of_zero() const {
    return values_.size() >= 64 * fewest_codes && beside(0, range_ / wide_parts).fewer() == 0;
}

bool settle_encoding(Encoding stated, std::optional<Encoding> evident, const InputSettings& settings,
                     RecordingInfo& info) {
    info.encoding = settings.encoding;
    if (!info.encoding && evident && evident != stated) {
        info.encoding = evident;
        info.corrections.push_back(fmt::format("its values show that its integers are {}, and they are read so; "
                                               "--encoding {} would follow the format instead",
                                               evident == Encoding::twos_complement ? "signed" : "unsigned",
                                               name_of(encoding_names, stated)));
    }
    return info.encoding.value_or(stated) == Encoding::twos_complement;
}

} // namespace ozma
