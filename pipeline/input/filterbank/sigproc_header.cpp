#include "pipeline/input/filterbank/sigproc_header.hpp"

#include "pipeline/core/error.hpp"

#include <fmt/core.h>

#include <cmath>

namespace ozma {
namespace {

constexpr std::size_t max_header_bytes = std::size_t{2} << 20; // a table takes 20 bytes for each channel
constexpr std::string_view header_start("\x0C\0\0\0HEADER_START", 16);

// A value is stored with no type or length, so those must be known from its keyword.
constexpr std::string_view integer_keywords = " telescope_id machine_id data_type nchans nbits nifs nbeams ibeam "
                                              "barycentric pulsarcentric nfpc nbins ";
constexpr std::string_view real_keywords =
    " fch1 foff tstart tsamp src_raj src_dej az_start za_start refdm period header_tobs gal_l gal_b ";

bool is_among(std::string_view keywords, const std::string& name) {
    return keywords.find(" " + name + " ") != std::string_view::npos;
}

class HeaderText {
public:
    explicit HeaderText(const File& file) : file_(file) {}

    template <typename T>
    T next() {
        return number_at<T>(next_bytes(sizeof(T)), 0);
    }

    std::string next_text() { return std::string(next_bytes(next<std::uint32_t>())); }

    /// Passes over a value of unknown length: to the next place that holds a length and then a name of that length.
    void skip_to_keyword() {
        while (!is_at_keyword())
            next_bytes(1);
    }

    [[nodiscard]] bool is_at_keyword() {
        constexpr std::uint32_t longest = 80;
        const std::string_view ahead = peek(sizeof(std::uint32_t) + longest);
        const auto length = number_at<std::uint32_t>(ahead, 0);
        return length >= 2 && sizeof length + length <= ahead.size() &&
               std::ranges::all_of(ahead.substr(sizeof length, length), [](char c) { return c >= ' ' && c <= '~'; });
    }

    std::size_t offset = header_start.size();

private:
    std::string_view peek(std::size_t count) {
        constexpr std::size_t least_read_bytes = 4096;
        if (offset + count > text_.size() && text_.size() < std::min<std::uint64_t>(file_.size(), max_header_bytes))
            text_ = file_.text(0, std::clamp(2 * (offset + count), least_read_bytes, max_header_bytes));
        return std::string_view(text_).substr(offset, count);
    }

    std::string_view next_bytes(std::size_t count) {
        const std::string_view taken = peek(count);
        if (taken.size() < count)
            throw InputError(file_.path(), text_.size() < max_header_bytes
                                               ? "ends within its header, or that is damaged"
                                               : "its header is damaged, or over 2 MiB");
        offset += count;
        return taken;
    }

    const File& file_;
    std::string text_;
};

} // namespace

bool SigprocHeader::starts(const File& file) {
    return file.text(0, header_start.size()) == header_start;
}

SigprocHeader::SigprocHeader(const File& file) : path_(file.path()) {
    if (!starts(file))
        throw InputError(path_, "does not start with HEADER_START, as a SIGPROC file does");
    HeaderText text(file);
    for (std::string name = text.next_text(); name != "HEADER_END"; name = text.next_text()) {
        if (is_among(integer_keywords, name)) {
            numbers_[name] = text.next<std::int32_t>();
        } else if (is_among(real_keywords, name)) {
            numbers_[name] = text.next<double>();
        } else if (name == "signed") {
            numbers_[name] = text.next<std::int8_t>();
            text.skip_to_keyword(); // some write it as a whole integer
        } else if (name == "fchannel") {
            frequencies_mhz.push_back(text.next<double>());
        } else if (name == "source_name") {
            source_name = trimmed(text.next_text());
        } else if (name == "rawdatafile") {
            text.next_text();
        } else {
            if (!is_among(" nsamples FREQUENCY_START FREQUENCY_END ", name)) // nsamples has 4 bytes or 8
                unknown_keywords.insert(name);
            text.skip_to_keyword();
        }
    }
    bytes = text.offset;
}

std::optional<double> SigprocHeader::number(const std::string& name) const {
    const auto found = numbers_.find(name);
    return found != numbers_.end() && std::isfinite(found->second) ? std::optional(found->second) : std::nullopt;
}

std::uint32_t SigprocHeader::count(const std::string& name, std::uint32_t usual) const {
    const double value = number(name).value_or(usual);
    if (value < 0)
        throw InputError(path_, fmt::format("{} is {}, which is not a count", name, value));
    return static_cast<std::uint32_t>(value);
}

} // namespace ozma
