#include "fft/disk_cache.hpp"

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <random>
#include <string>

namespace ozma::fft {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t max_entry_bytes = std::uintmax_t{64} << 20;

// FNV-1a, which unlike std::hash is the same in every build.
std::string checksum(std::string_view text) {
    std::uint64_t hash = 0xCBF29CE484222325;
    for (const char c : text)
        hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
    return std::to_string(hash);
}

// An entry is this header, then the binary. Drivers may crash on a damaged binary, so none reaches them.
std::string header(std::string_view key, std::string_view binary) {
    return "ozma cache 1 " + checksum(key) + " " + checksum(binary) + "\n";
}

} // namespace

fs::path DiskCache::default_folder() {
    if (const char* chosen = std::getenv("OZMA_CACHE_DIR"))
        return chosen;
    if (const char* caches = std::getenv("XDG_CACHE_HOME"); caches != nullptr && *caches != '\0')
        return fs::path(caches) / "ozma";
    if (const char* home = std::getenv("HOME"); home != nullptr && *home != '\0')
        return fs::path(home) / ".cache" / "ozma";
    return {};
}

fs::path DiskCache::path_of(std::string_view key) const {
    return folder_ / (checksum(key) + ".bin");
}

std::optional<DiskCache::Binary> DiskCache::load(std::string_view key) const {
    std::error_code error;
    const std::uintmax_t bytes = fs::file_size(path_of(key), error);
    if (folder_.empty() || error || bytes > max_entry_bytes)
        return std::nullopt;

    std::string entry(bytes, '\0');
    std::ifstream(path_of(key), std::ios::binary).read(entry.data(), static_cast<std::streamsize>(bytes));
    const std::string_view binary = std::string_view(entry).substr(entry.find('\n') + 1);
    if (!entry.starts_with(header(key, binary)))
        return std::nullopt;
    return Binary(binary.begin(), binary.end());
}

bool DiskCache::store(std::string_view key, const Binary& binary) const {
    if (folder_.empty() || binary.empty())
        return false;
    std::error_code error;
    fs::create_directories(folder_, error);

    const std::string text(binary.begin(), binary.end());
    const fs::path draft = path_of(key).replace_extension(std::to_string(std::random_device{}()));
    std::ofstream file(draft, std::ios::binary);
    file << header(key, text) << text;
    file.close();
    if (file)
        fs::rename(draft, path_of(key), error);
    const bool kept = file && !error;
    fs::remove(draft, error);
    return kept;
}

} // namespace ozma::fft
