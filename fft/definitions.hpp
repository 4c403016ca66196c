#pragma once

#include <complex>
#include <concepts>
#include <locale>
#include <span>
#include <sstream>
#include <string_view>

namespace ozma::fft {

/// The `#define` lines that specialise a kernel.
class Definitions {
public:
    Definitions() {
        text_.imbue(std::locale::classic());
        text_ << std::hexfloat;
    }

    void add(std::string_view name, std::integral auto value) { text_ << "#define " << name << ' ' << value << '\n'; }
    void add(std::string_view name, float value) { text_ << "#define " << name << " (" << value << "f)\n"; }
    void add(std::string_view name, std::span<const std::complex<float>> values) {
        text_ << "#define " << name;
        for (const std::complex<float> value : values)
            text_ << " \\\n    (float2)(" << value.real() << "f, " << value.imag() << "f),";
        text_ << '\n';
    }
    [[nodiscard]] std::string text() const { return text_.str(); }

private:
    std::ostringstream text_;
};

} // namespace ozma::fft
