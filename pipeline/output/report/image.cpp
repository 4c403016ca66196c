#include "pipeline/output/report/image.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

#include <png.h>

#include <array>
#include <stdexcept>

namespace ozma::report {
namespace {

using Colour = std::array<std::uint8_t, 3>;

constexpr std::size_t shades = 64; // more would only make the files larger

// The palette grows steadily lighter, so it reads the same in grey and to colour-blind eyes. Its last colour is for
// missing data.
std::array<Colour, shades + 1> palette() {
    constexpr std::array<Colour, 5> stops{
        {{10, 14, 44}, {34, 66, 128}, {28, 140, 146}, {140, 200, 96}, {255, 246, 160}}};
    std::array<Colour, shades + 1> colours{};
    for (std::size_t shade = 0; shade < shades; ++shade) {
        const double place = to_double(shade * (stops.size() - 1)) / to_double(shades - 1);
        const std::size_t stop = std::min(static_cast<std::size_t>(place), stops.size() - 2);
        for (std::size_t part = 0; part < 3; ++part)
            colours[shade][part] =
                static_cast<std::uint8_t>(std::lerp(stops[stop][part], stops[stop + 1][part], place - to_double(stop)));
    }
    colours.back() = {201, 206, 214};
    return colours;
}

std::string base64(std::span<const std::uint8_t> bytes) {
    constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string text;
    for (std::size_t first = 0; first < bytes.size(); first += 3) {
        const std::size_t count = std::min<std::size_t>(3, bytes.size() - first);
        std::uint32_t bits = 0;
        for (std::size_t i = 0; i < count; ++i)
            bits |= std::uint32_t{bytes[first + i]} << (16 - 8 * i);
        for (std::size_t i = 0; i < 4; ++i)
            text += i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=';
    }
    return text;
}

} // namespace

Interval colour_range(std::span<const float> values) {
    constexpr std::size_t most_looked_at = 20000;
    std::vector<float> some;
    for (std::size_t i = 0; i < values.size(); i += 2 * (values.size() / most_looked_at / 2) + 1)
        if (std::isfinite(values[i]))
            some.push_back(values[i]);
    if (some.empty())
        return {0, 1};
    float highest = some.front();
    for (const float value : values)
        highest = value > highest && std::isfinite(value) ? value : highest;
    const auto quantile = [&](double fraction) -> double {
        return value_at_rank(some, static_cast<std::size_t>(fraction * to_double(some.size() - 1)));
    };
    const double low = quantile(0.02);
    const double noise = quantile(0.84) - low; // three deviations
    const double high = std::min<double>(highest, std::clamp(quantile(0.995), low + 5 * noise, low + 10 * noise));
    return {low, high > low ? high : std::max<double>(highest, low + std::max(1.0, std::abs(low)))};
}

std::string image_url(std::span<const float> values, std::size_t columns, Interval range) {
    const double scale = shades / (range.high - range.low);
    std::vector<std::uint8_t> pixels(values.size());
    std::ranges::transform(values, pixels.begin(), [&](float value) {
        const double shade = (value - range.low) * scale;
        return static_cast<std::uint8_t>(std::isnan(shade) ? shades : std::clamp(shade, 0.0, shades - 1.0));
    });
    const std::array colours = palette();
    png_image image{};
    image.version = PNG_IMAGE_VERSION;
    image.width = static_cast<png_uint_32>(columns);
    image.height = static_cast<png_uint_32>(values.size() / columns);
    image.format = PNG_FORMAT_RGB_COLORMAP;
    image.flags = PNG_IMAGE_FLAG_FAST;
    image.colormap_entries = colours.size();
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    std::vector<std::uint8_t> bytes(size);
    if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.data(), -static_cast<png_int_32>(columns),
                                  colours.data()) == 0)
        throw std::runtime_error(std::string("a picture cannot be encoded: ") + image.message);
    return "data:image/png;base64," + base64(std::span(bytes).first(size));
}

} // namespace ozma::report
