#include "tests/support/files.hpp"

#include <algorithm>
#include <fstream>
#include <random>

namespace ozma::test {

Scratch::Scratch()
    : path_(std::filesystem::temp_directory_path() / ("ozma-test-" + std::to_string(std::random_device{}()))) {
    std::filesystem::create_directories(path_);
}

Scratch::~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path Scratch::write(const std::string& name, std::string_view content) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << content;
    return path_ / name;
}

std::unique_ptr<Recording> Scratch::open(const std::string& name, std::string_view content,
                                         std::optional<double> sample_rate_hz) const {
    return open_recording({.files = {write(name, content)}, .sample_rate_hz = sample_rate_hz});
}

std::string read_file(const std::filesystem::path& path) {
    const File file(path);
    return file.text(0, file.size());
}

std::string random_bytes(std::size_t count, unsigned seed) {
    std::mt19937 random(seed);
    std::string bytes(count, '\0');
    std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
    return bytes;
}

} // namespace ozma::test
