#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace ozma {

/// Memory to read a file into. It starts on a page, because some processors copy several times more slowly to an
/// address that is just past one, which is where a large vector lies.
class PageBuffer {
public:
    explicit PageBuffer(std::size_t size) : pages_((size + page_bytes - 1) / page_bytes), size_(size) {}

    [[nodiscard]] std::span<std::byte> bytes() { return std::as_writable_bytes(std::span(pages_)).first(size_); }

private:
    static constexpr std::size_t page_bytes = 4096;
    struct alignas(page_bytes) Page {
        std::array<std::byte, page_bytes> bytes;
    };

    std::vector<Page> pages_;
    std::size_t size_;
};

} // namespace ozma
