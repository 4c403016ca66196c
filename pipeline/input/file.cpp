#include "pipeline/input/file.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/input/page_buffer.hpp"

#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace ozma {
namespace {

#ifdef __SSE2__

constexpr bool has_streaming_copy = true;

// Copies to memory without bringing it into the cache.
void streaming_copy(std::span<const std::byte> from, std::byte* to) {
    constexpr std::size_t line_bytes = 64;
    std::size_t done = std::min(from.size(), -reinterpret_cast<std::uintptr_t>(to) % line_bytes);
    std::memcpy(to, from.data(), done);
    for (; done + line_bytes <= from.size(); done += line_bytes)
        for (std::size_t at = done; at < done + line_bytes; at += sizeof(__m128i))
            _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                             _mm_loadu_si128(reinterpret_cast<const __m128i*>(&from[at])));
    std::memcpy(to + done, from.data() + done, from.size() - done);
    _mm_sfence(); // such stores are not ordered with others
}

#else

constexpr bool has_streaming_copy = false;

void streaming_copy(std::span<const std::byte> from, std::byte* to) {
    std::ranges::copy(from, to);
}

#endif

} // namespace

File::File(std::filesystem::path path) : path_(std::move(path)), location_(path_) {
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::status(path_, error);
    if (error)
        throw InputError(path_, "cannot be read: " + error.message());
    if (is_directory(status))
        throw InputError(path_, "is a folder; name a file in it");
    if (!is_regular_file(status))
        throw InputError(path_, "is a pipe or a device; save its data to a file first");
    handle_.reset(std::fopen(path_.c_str(), "rbe"));
    if (!handle_)
        throw InputError(path_, "cannot be read: " + std::generic_category().message(errno));
    size_ = std::filesystem::file_size(path_);
}

File::File(std::filesystem::path name, FileHandle handle, std::filesystem::path location)
    : path_(std::move(name)), location_(std::move(location)), handle_(std::move(handle)) {
    struct stat status {};
    if (!handle_ || fstat(fileno(handle_.get()), &status) != 0)
        throw InputError(path_, "cannot be read: " + std::generic_category().message(errno));
    size_ = static_cast<std::uint64_t>(status.st_size);
}

// The operating system copies half as fast into main memory as into the core's cache. So a long read goes through a
// buffer that stays in the cache, and leaves it by non-temporal stores, which do not fetch what they overwrite.
void File::read(std::uint64_t offset, std::span<std::byte> bytes) const {
    constexpr std::size_t long_read_bytes = 192 << 10;
    constexpr std::size_t relay_bytes = 256 << 10;
    if (!has_streaming_copy || bytes.size() < long_read_bytes)
        return read_directly(offset, bytes);

    thread_local PageBuffer relay(relay_bytes);
    for (std::size_t done = 0; done < bytes.size(); done += relay_bytes) {
        const std::span<std::byte> piece = relay.bytes().first(std::min(relay_bytes, bytes.size() - done));
        read_directly(offset + done, piece);
        streaming_copy(piece, &bytes[done]);
    }
}

void File::read_directly(std::uint64_t offset, std::span<std::byte> bytes) const {
    while (!bytes.empty()) {
        const ssize_t count = pread(fileno(handle_.get()), bytes.data(), bytes.size(), static_cast<off_t>(offset));
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            throw std::system_error(errno, std::generic_category(), path_.string());
        if (count == 0)
            throw std::runtime_error(path_.string() + ": became shorter while it was being read");
        offset += static_cast<std::size_t>(count);
        bytes = bytes.subspan(static_cast<std::size_t>(count));
    }
}

bool File::try_scatter(std::uint64_t offset, std::span<const std::span<std::byte>> pieces) const {
    std::vector<iovec> vectors;
    vectors.reserve(pieces.size());
    ssize_t bytes = 0;
    for (const std::span<std::byte> piece : pieces) {
        vectors.push_back({piece.data(), piece.size()});
        bytes += std::ssize(piece);
    }
    return preadv(fileno(handle_.get()), vectors.data(), static_cast<int>(vectors.size()),
                  static_cast<off_t>(offset)) == bytes;
}

std::string File::text(std::uint64_t offset, std::size_t length) const {
    std::string text(std::min<std::uint64_t>(length, size_ - std::min(offset, size_)), '\0');
    read(offset, std::as_writable_bytes(std::span(text)));
    return text;
}

std::filesystem::path partner_of(const std::filesystem::path& path, std::string_view extension) {
    std::string capitals(extension);
    std::ranges::transform(capitals, capitals.begin(),
                           [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
    const std::filesystem::path in_capitals = std::filesystem::path(path).replace_extension(capitals);
    return is_there(in_capitals) ? in_capitals : std::filesystem::path(path).replace_extension(extension);
}

std::string_view compression_of(const File& file) {
    constexpr std::array<Named<std::string_view>, 5> signatures{{{"gzip", "\x1F\x8B\x08"},
                                                                 {"xz", "\xFD\x37zXZ"},
                                                                 {"zip", "PK\x03\x04"},
                                                                 {"Zstandard", "\x28\xB5\x2F\xFD"},
                                                                 {"bzip2", "BZh9"}}};
    const std::string start = file.text(0, 16);
    for (const auto& [name, signature] : signatures)
        if (start.starts_with(signature))
            return name;
    return {};
}

File only_file(std::vector<File> files, std::string_view kind) {
    if (files.size() > 1)
        throw InputError(files[1].path(), std::string(kind) + " do not continue each other; search them one at a time");
    return std::move(files.front());
}

} // namespace ozma
