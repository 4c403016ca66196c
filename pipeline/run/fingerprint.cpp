#include "pipeline/run/fingerprint.hpp"

#include "pipeline/storage/archive.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

namespace ozma {
namespace {

constexpr std::size_t window_bytes = 4096;

std::size_t windows_in_each_file(const RecordingInfo& info) {
    return std::max<std::size_t>(512 / info.files.size(), 2);
}

} // namespace

std::uint32_t fingerprint(const RecordingInfo& info) {
    const std::size_t windows = windows_in_each_file(info);
    std::uint32_t sum = 0;
    for (const std::filesystem::path& path : info.files) {
        const File file(path);
        const std::uint64_t last = file.size() - std::min<std::uint64_t>(file.size(), window_bytes);
        sum = checksum(std::to_string(file.size()), sum);
        for (std::size_t i = 0; i < windows; ++i)
            sum = checksum(file.text(last * i / (windows - 1), window_bytes), sum);
    }
    return sum;
}

std::string change_times(const RecordingInfo& info) {
    std::string times;
    for (const std::filesystem::path& path : info.files)
        if (struct stat status{}; stat(path.c_str(), &status) == 0 && static_cast<std::uint64_t>(status.st_size) >
                                                                          windows_in_each_file(info) * window_bytes)
            times += fmt::format("{}.{} {}.{}\n", status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                                 status.st_ctim.tv_nsec);
    return times;
}

std::optional<UtcTime> latest_change(std::span<const std::filesystem::path> files) {
    std::optional<UtcTime> latest;
    for (const std::filesystem::path& path : files)
        if (struct stat status{}; stat(path.c_str(), &status) == 0)
            latest = std::max(latest, std::optional(UtcTime(std::chrono::seconds(status.st_ctim.tv_sec) +
                                                            std::chrono::nanoseconds(status.st_ctim.tv_nsec))));
    return latest;
}

std::optional<UtcTime> latest_change(const RecordingInfo& info) {
    return change_times(info).empty() ? std::nullopt : latest_change(info.files);
}

} // namespace ozma
