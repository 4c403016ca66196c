#pragma once

#include "pipeline/core/error.hpp"
#include "pipeline/input/first_samples.hpp"
#include "pipeline/input/formats.hpp"

#include <string>

namespace ozma::test {

/// A fresh folder that is removed afterwards.
class Scratch {
public:
    Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    [[nodiscard]] std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
    std::filesystem::path write(const std::string& name, std::string_view content) const;
    /// Writes a file and opens it as a recording.
    [[nodiscard]] std::unique_ptr<Recording> open(const std::string& name, std::string_view content,
                                                  std::optional<double> sample_rate_hz = {}) const;

private:
    std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);

std::string random_bytes(std::size_t count, unsigned seed = 1);

using Samples = std::vector<std::complex<float>>;

} // namespace ozma::test
