#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace ozma::fft {

/// Results of slow set-up work, such as compiled programs. The cache only ever saves time: an entry that is damaged,
/// foreign or unwritable counts as absent.
class DiskCache {
public:
    using Binary = std::vector<unsigned char>;

    /// An empty path turns the cache off.
    explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

    /// $OZMA_CACHE_DIR, else ozma/ under $XDG_CACHE_HOME or ~/.cache, else none.
    static std::filesystem::path default_folder();

    [[nodiscard]] bool is_on() const { return !folder_.empty(); }

    /// `key` holds everything that the entry depends on.
    [[nodiscard]] std::optional<Binary> load(std::string_view key) const;
    /// False if the entry could not be kept.
    bool store(std::string_view key, const Binary& binary) const;

private:
    [[nodiscard]] std::filesystem::path path_of(std::string_view key) const;

    std::filesystem::path folder_;
};

} // namespace ozma::fft
