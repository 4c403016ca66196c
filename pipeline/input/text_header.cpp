#include "pipeline/input/text_header.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"

#include <fmt/core.h>

namespace ozma {

std::string TextHeader::text(const std::string& name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? std::string() : found->second;
}

std::optional<double> TextHeader::number(const std::string& name) const {
    const std::optional<double> value = to_number<double>(text(name));
    if (!value && !text(name).empty())
        throw InputError(file_, fmt::format("{} is '{}', which is not a number", name, text(name)));
    return value;
}

std::uint64_t TextHeader::count(const std::string& name, std::optional<std::uint64_t> usual) const {
    const std::optional<double> value = number(name);
    if (!value && usual)
        return *usual;
    if (!value)
        throw InputError(file_, "the header has no " + name);
    if (*value < 0 || *value >= 0x1p63 || *value != std::floor(*value))
        throw InputError(file_, fmt::format("{} is {}, which is not a count", name, text(name)));
    return to_number<std::uint64_t>(text(name)).value_or(static_cast<std::uint64_t>(*value));
}

std::optional<UtcTime> TextHeader::mjd(const std::string& name, double later_s) const {
    const std::string day = text(name);
    const std::size_t point = std::min(day.find('.'), day.size());
    return time_from_mjd(to_number<double>(day.substr(0, point)).value_or(0),
                         to_number<double>('0' + day.substr(point)).value_or(0) * 86400 + later_s);
}

void TextHeader::require(bool holds, const std::string& otherwise) const {
    if (!holds)
        throw InputError(file_, otherwise);
}

} // namespace ozma
