#include "pipeline/input/zap_list.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/input/file.hpp"

#include <fmt/core.h>

#include <sstream>

namespace ozma {
namespace {

constexpr std::size_t max_zap_ranges = 10000;

// Empty unless all of the line's words are numbers.
std::optional<std::vector<double>> numbers_on(const std::string& line) {
    std::vector<double> numbers;
    std::istringstream words(line);
    for (std::string word; words >> word;) {
        const std::optional<double> number = to_number<double>(word);
        if (!number)
            return std::nullopt;
        numbers.push_back(*number);
    }
    return numbers;
}

} // namespace

std::vector<std::pair<double, double>> read_zap_list(const std::filesystem::path& path) {
    constexpr std::size_t max_bytes = std::size_t{1} << 22;
    const File file(path);
    if (file.size() > max_bytes)
        throw InputError(path, "is too large for a list of frequencies");
    // Only ASCII has a meaning here, so this reads any encoding.
    std::string text = file.text(0, max_bytes);
    std::erase(text, '\0');
    std::ranges::replace_if(
        text, [](char c) { return static_cast<unsigned char>(c) > 127; }, ' ');
    text = replaced(replaced(text, "\r\n", "\n"), "\r", "\n");

    std::vector<std::pair<double, double>> ranges;
    std::size_t number = 0;
    for (std::string_view line : split(text, '\n')) {
        ++number;
        line = trimmed(line.substr(0, line.find('#')));
        // PRESTO marks a known pulsar's barycentric frequency with a B. The Earth's motion shifts that by up to 1e-4.
        bool is_barycentric = line.starts_with('B');
        std::optional<std::vector<double>> values = numbers_on(std::string(line.substr(is_barycentric ? 1 : 0)));
        if (line.empty())
            continue;
        if (!values || values->size() < 2 || values->size() > 5 || values->front() <= 0 ||
            std::ranges::min(*values) < 0)
            throw InputError(path,
                             fmt::format("line {} is not a frequency and a width in Hz, such as '50.0 0.1'", number));
        values->resize(5);
        const auto [hz, width, harmonics, grows] =
            std::tuple(values->at(0), values->at(1), values->at(2), values->at(3) != 0);
        is_barycentric = is_barycentric || values->at(4) != 0;
        for (double k = 1; k <= std::max(harmonics, 1.0) && ranges.size() <= max_zap_ranges; ++k) {
            const double reach = width * (grows ? k : 1) / 2 + (is_barycentric ? 1e-4 * k * hz : 0);
            ranges.emplace_back(std::max(k * hz - reach, 0.0), k * hz + reach);
        }
    }
    if (ranges.size() > max_zap_ranges)
        throw InputError(path, fmt::format("has more than {} frequencies", max_zap_ranges));
    return ranges;
}

} // namespace ozma
