#include "fft/plan.hpp"

#include <algorithm>
#include <stdexcept>

namespace ozma::fft {
namespace {

// A range of bytes in a buffer or, for a sub-buffer, in its parent.
struct Extent {
    cl_mem whole = nullptr;
    std::size_t first = 0;
    std::size_t end = 0;

    [[nodiscard]] bool overlaps(const Extent& other) const {
        return whole != nullptr && whole == other.whole && first < other.end && other.first < end;
    }
    [[nodiscard]] bool starts_with(const Extent& other) const { return whole == other.whole && first == other.first; }
};

[[noreturn]] void refuse(std::string_view side, const std::string& fault) {
    throw std::invalid_argument("the " + std::string(side) + " " + fault);
}

template <typename T>
T buffer_info(cl_mem buffer, cl_mem_info name) {
    T value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a cl_mem is a pointer
    if (const cl_int status = clGetMemObjectInfo(buffer, name, sizeof(T), &value, nullptr); status != CL_SUCCESS)
        throw cl::Error(status, "clGetMemObjectInfo");
    return value;
}

Extent used_part(std::string_view side, cl_mem buffer, std::size_t bytes) {
    if (const auto size = buffer_info<std::size_t>(buffer, CL_MEM_SIZE); size < bytes)
        refuse(side, "buffer is too small: it has " + std::to_string(size) + " bytes, and the batch needs " +
                         std::to_string(bytes));
    cl_mem parent = buffer_info<cl_mem>(buffer, CL_MEM_ASSOCIATED_MEMOBJECT);
    const std::size_t first = parent != nullptr ? buffer_info<std::size_t>(buffer, CL_MEM_OFFSET) : 0;
    return {parent != nullptr ? parent : buffer, first, first + bytes};
}

std::array<Extent, 2> used_parts(std::string_view side, const Buffers& buffers, Storage storage, std::size_t bytes) {
    if (buffers.values == nullptr)
        refuse(side, "buffer is null");
    if (storage.apart != (buffers.imaginary != nullptr))
        refuse(side, storage.apart ? "is split, and needs a second buffer for its imaginary parts"
                                   : "is not split, and takes no second buffer");
    const std::array parts{used_part(side, buffers.values, bytes),
                           storage.apart ? used_part(side, buffers.imaginary, bytes) : Extent{}};
    if (parts[0].overlaps(parts[1]))
        refuse(side, "has its real and imaginary parts in the same place");
    return parts;
}

bool has_flag(const Buffers& buffers, cl_mem_flags flag) {
    return std::ranges::any_of(std::array{buffers.values, buffers.imaginary}, [&](cl_mem buffer) {
        return buffer != nullptr && (buffer_info<cl_mem_flags>(buffer, CL_MEM_FLAGS) & flag) != 0;
    });
}

// Returns whether the batch is in place.
bool check(const Transform& transform, const Batch& batch) {
    if (transform.real_output && batch.direction == Direction::forward)
        refuse("output", "is real, so the transform can only be an inverse one");
    if (transform.has_real_input() && batch.direction == Direction::inverse)
        refuse("input", "is real, so the transform can only be a forward one");
    const auto input = used_parts("input", batch.input, transform.input, transform.input_bytes(batch.frames));
    const auto output = used_parts("output", batch.output, transform.output, transform.output_bytes(batch.frames));
    if (has_flag(batch.input, CL_MEM_WRITE_ONLY))
        refuse("input", "buffer is write-only");
    if (has_flag(batch.output, CL_MEM_READ_ONLY))
        refuse("output", "buffer is read-only");
    const bool overlap = std::ranges::any_of(
        input, [&](const Extent& part) { return part.overlaps(output[0]) || part.overlaps(output[1]); });
    if (overlap && (!std::ranges::equal(input, output, &Extent::starts_with) || !transform.can_be_in_place()))
        refuse("output", "overlaps the input; in place, both must be floats whose frames start at the same bytes");
    return overlap;
}

} // namespace

Plan::Plan(Device& device, const Transform& transform, const Planning& planning)
    : transform_(transform), passes_(device, transform, Sink::store, planning) {
    if (transform.is_chirped())
        throw std::invalid_argument("a batch of spectra has no chirps");
    if (layout().rereads() && transform.can_be_in_place())
        in_place_passes_.emplace(device, transform, Sink::store, Planning{.frames = planning.frames, .in_place = true});
}

void Plan::enqueue(Sequence& sequence, const Batch& batch) {
    const bool in_place = check(transform_, batch);
    Passes& passes = in_place && in_place_passes_ ? *in_place_passes_ : passes_;
    // The last pass works in place. So the pass before it can write straight into the output, with no scratch buffer,
    // if the output is interleaved, readable and spaced as that pass reads it.
    const bool has_room = !in_place && !transform_.output.apart && !has_flag(batch.output, CL_MEM_WRITE_ONLY) &&
                          transform_.output_format().bytes(transform_.output_distance()) ==
                              cf32.bytes(last_pass_distance(transform_, true));
    const std::size_t most = passes.max_frames(has_room);
    const float sign = batch.direction == Direction::forward ? 1 : -1;
    for (std::size_t first = 0; first < batch.frames; first += most) {
        const std::size_t count = std::min(most, batch.frames - first);
        const StoreSink room{batch.output, first};
        passes.enqueue(sequence, {.samples = batch.input, .first = first, .count = count, .sign = sign}, count,
                       StoreSink{batch.output, first, batch.scale, sign}, has_room ? &room : nullptr);
    }
}

void Plan::enqueue(const Queue& queue, const Batch& batch) {
    Sequence sequence(queue);
    enqueue(sequence, batch);
}

} // namespace ozma::fft
