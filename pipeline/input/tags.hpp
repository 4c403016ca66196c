// SETI@home's files look like XML but are not, and reuse names under different parents. So tags are found by scanning.
#pragma once

#include "pipeline/core/names.hpp"
#include "pipeline/core/number.hpp"

namespace ozma {

/// Some text with tags. It does not own the text.
class Tags {
public:
    explicit Tags(std::string_view text, std::string_view name = {}) : text_(text), name_(name) {}

    [[nodiscard]] std::string_view text() const { return trimmed(text_); }

    /// The first element of this name at any depth; empty if there is none.
    [[nodiscard]] Tags operator[](std::string_view name) const {
        std::size_t from = 0;
        return next(name, from).value_or(Tags({}, name));
    }

    [[nodiscard]] std::vector<Tags> all(std::string_view name) const {
        std::vector<Tags> elements;
        std::size_t from = 0;
        while (const std::optional<Tags> element = next(name, from))
            elements.push_back(*element);
        return elements;
    }

    /// Throws InputError unless the element holds a number, or is absent and has a `usual` one.
    template <typename T>
    [[nodiscard]] T number(std::string_view name, std::optional<T> usual = {}) const {
        const std::string_view digits = (*this)[name].text();
        if (const std::optional<T> value = digits.empty() ? usual : to_number<T>(digits))
            return *value;
        throw InputError("has no " + std::string(std::is_integral_v<T> ? "whole " : "") + "number in <" +
                         std::string(name) + "> of <" + std::string(name_) + ">; fetch it again");
    }

private:
    std::optional<Tags> next(std::string_view name, std::size_t& from) const {
        const std::size_t open = text_.find('<' + std::string(name) + '>', from);
        from = text_.find("</" + std::string(name) + ">", open);
        if (from == std::string_view::npos)
            return std::nullopt;
        return Tags(text_.substr(open, from - open).substr(name.size() + 2), name);
    }

    std::string_view text_;
    std::string_view name_;
};

} // namespace ozma
