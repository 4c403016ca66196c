#include "pipeline/stages/dedisperse/device_arena.hpp"

#include <fmt/core.h>

namespace ozma::dispersed {

DeviceArena::DeviceArena(const fft::Device& device, const fft::Queue& queue, std::size_t size)
    : page_size_(device.max_buffer_bytes() / sizeof(float)) {
    for (std::size_t first = 0; first < size; first += page_size_) {
        const std::size_t bytes = std::min(page_size_, size - first) * sizeof(float);
        queue.enqueueFillBuffer(pages_.emplace_back(device.make_buffer(bytes)), 0.0F, 0, bytes);
    }
}

// Each value's page is chosen by itself, so a row or a sum may lie across two.
std::string DeviceArena::macros() const {
    std::string parameters = "global float* page0";
    std::string address = pages_.size() == 1 ? "page0 + (place) + (offset)" : "page0 + ((place) + (offset))";
    for (std::size_t page = 1; page < pages_.size(); ++page) {
        parameters += fmt::format(", global float* page{}", page);
        address = fmt::format("(place) + (offset) >= {1}u ? page{0} + ((place) + (offset) - {1}u) : {2}", page,
                              page * page_size_, address);
    }
    return fmt::format("#define ARENA {}\n#define AT(place, offset) (*({}))\n", parameters, address);
}

cl::Kernel DeviceArena::kernel(const cl::Program& program, const char* name) const {
    cl::Kernel made(program, name);
    auto index = static_cast<cl_uint>(made.getInfo<CL_KERNEL_NUM_ARGS>() - pages_.size());
    for (const cl::Buffer& page : pages_)
        made.setArg(index++, page);
    return made;
}

// Calls `visit` with each page that holds some of the part, the first byte of that in the page, and its range within
// the part.
template <typename Visit>
void DeviceArena::for_each_page(IndexRange part, Visit visit) const {
    for (std::size_t first = part.first, end = 0; first < part.end; first = end) {
        end = std::min(part.end, (first / page_size_ + 1) * page_size_);
        visit(pages_[first / page_size_], first % page_size_ * sizeof(float),
              IndexRange{first - part.first, end - part.first});
    }
}

cl::Event DeviceArena::copy_to_start(const fft::Queue& queue, const cl::Buffer& values) const {
    cl::Event done; // no buffer is larger than a page
    queue.enqueueCopyBuffer(values, pages_.front(), 0, 0, values.getInfo<CL_MEM_SIZE>(), nullptr, &done);
    return done;
}

void DeviceArena::upload(const fft::Queue& queue, std::size_t first, std::span<const float> values) const {
    for_each_page({first, first + values.size()}, [&](const cl::Buffer& page, std::size_t byte, IndexRange own) {
        queue.upload(page, byte, own.size() * sizeof(float), &values[own.first], true);
    });
}

void DeviceArena::download(const fft::Queue& queue, std::size_t first, std::span<float> values, bool blocks) const {
    for_each_page({first, first + values.size()}, [&](const cl::Buffer& page, std::size_t byte, IndexRange own) {
        queue.download(page, byte, own.size() * sizeof(float), &values[own.first], blocks);
    });
}

} // namespace ozma::dispersed
