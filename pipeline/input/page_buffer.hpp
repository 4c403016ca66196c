#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>

namespace ozma {

/// Zeroed memory for bulk data. It is aligned to a page, because some processors copy several times more slowly to an
/// address just past a page's start, which is where a large vector's data lie. Huge pages avoid most page faults.
class PageBuffer {
public:
    explicit PageBuffer(std::size_t size) : bytes_(new (page) std::byte[size]), size_(size) {
        if (size >= least_for_large_pages)
            madvise(bytes_.get(), size, MADV_HUGEPAGE);
        std::ranges::fill(bytes(), std::byte{});
    }

    [[nodiscard]] std::span<std::byte> bytes() { return {bytes_.get(), size_}; }
    [[nodiscard]] std::span<float> floats() { return {reinterpret_cast<float*>(bytes_.get()), size_ / sizeof(float)}; }

private:
    static constexpr std::align_val_t page{4096};
    static constexpr std::size_t least_for_large_pages = std::size_t{8} << 20;
    struct Free {
        void operator()(std::byte* bytes) const { operator delete[](bytes, page); }
    };

    std::unique_ptr<std::byte, Free> bytes_;
    std::size_t size_;
};

} // namespace ozma
