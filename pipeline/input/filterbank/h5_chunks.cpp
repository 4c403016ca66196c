#include "pipeline/input/filterbank/h5_chunks.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/input/unpacker.hpp"

#include <zlib.h>

#include <atomic>
#include <cstring>

namespace ozma {
namespace {

// HDF5's shuffle stores [byte of an element][element], and any bytes that are left over as they are. With a width
// known to the compiler, the loop is vectorised. A Width of 0 stands for `width`.
template <std::size_t Width>
OZMA_VECTORIZED void interleave(std::span<const std::byte> planes, std::size_t width, std::byte* __restrict elements) {
    const std::size_t step = Width == 0 ? width : Width;
    const std::size_t count = planes.size() / step;
    const std::byte* __restrict const from = planes.data();
    for (std::size_t i = 0; i < count; ++i)
        for (std::size_t byte = 0; byte < step; ++byte)
            elements[i * step + byte] = from[byte * count + i];
    std::ranges::copy(planes.subspan(count * step), elements + count * step);
}

// Whether a chunk is decoded as it is read, and so needs no buffer of its size.
bool is_streamed(std::span<const ChunkFilter> filters) {
    return filters.size() == 1 && filters.front().kind == ChunkFilter::Kind::bitshuffle;
}

bool undo(const ChunkFilter& filter, std::span<const std::byte> stored, std::span<std::byte> chunk) {
    if (filter.kind == ChunkFilter::Kind::bitshuffle)
        return decode_bitshuffle(stored, filter.compression, filter.element_bytes, filter.block_elements, chunk);
    if (filter.kind == ChunkFilter::Kind::deflate) {
        uLongf bytes = chunk.size();
        return uncompress(reinterpret_cast<Bytef*>(chunk.data()), &bytes, reinterpret_cast<const Bytef*>(stored.data()),
                          stored.size()) == Z_OK &&
               bytes == chunk.size();
    }
    if (stored.size() != chunk.size() || filter.element_bytes == 0)
        return false;
    (filter.element_bytes == 4 ? interleave<4> : interleave<0>)(stored, filter.element_bytes, chunk.data());
    return true;
}

bool decode(const StoredChunk& stored, std::span<const ChunkFilter> filters, std::span<std::byte> chunk) {
    std::vector<ChunkFilter> applied;
    for (std::size_t i = 0; i < filters.size(); ++i)
        if ((stored.skipped_filters >> i & 1) == 0)
            applied.push_back(filters[i]);
    if (applied.empty() && stored.size == chunk.size())
        stored.read(0, chunk);
    if (applied.empty())
        return stored.size == chunk.size();
    if (const ChunkFilter& only = applied.front(); is_streamed(applied))
        return decode_bitshuffle(stored.size, stored.read, only.compression, only.element_bytes, only.block_elements,
                                 chunk);

    auto bytes = std::make_unique_for_overwrite<std::byte[]>(stored.size);
    std::span<std::byte> from(bytes.get(), stored.size);
    stored.read(0, from);
    for (; applied.size() > 1; applied.pop_back()) {
        auto next = std::make_unique_for_overwrite<std::byte[]>(chunk.size());
        if (!undo(applied.back(), from, {next.get(), chunk.size()}))
            return false;
        bytes = std::move(next);
        from = {bytes.get(), chunk.size()};
    }
    return undo(applied.front(), from, chunk);
}

// How many of a chunk's size it takes to decode one.
std::size_t buffers_for(const ChunkReader& reader, bool fits_in_place) {
    return (is_streamed(reader.filters) ? 0 : reader.filters.size()) + (fits_in_place ? 0 : 1);
}

// Reads the part of a slab that lies in the chunk that begins at `first`.
bool read_chunk(const ChunkReader& reader, const ChunkShape& first, const Slab& slab, std::span<float> floats) {
    const ChunkShape& shape = reader.shape;
    const std::uint64_t spectrum = std::max(first[0], slab.first_spectrum);
    const std::uint64_t channel = std::max(first[2], slab.first_channel);
    const std::size_t spectra = std::min(first[0] + shape[0], slab.first_spectrum + slab.spectra) - spectrum;
    const std::size_t channels = std::min(first[2] + shape[2], slab.first_channel + slab.channels) - channel;
    floats = floats.subspan((spectrum - slab.first_spectrum) * slab.channels + channel - slab.first_channel);
    const std::size_t bytes = reader.chunk_bytes();
    const bool is_whole = shape == ChunkShape{spectra, 1, channels};
    const bool fits_in_place = is_whole && reader.format.bits == 32 && (spectra == 1 || channels == slab.channels);

    const ChunkMemory::Lease lease(reader.memory, buffers_for(reader, fits_in_place) * bytes);
    const std::shared_ptr<ChunkMemory::Kept> kept =
        is_whole ? std::make_shared<ChunkMemory::Kept>() : reader.memory.keep({&reader, first}, bytes);
    if (const std::lock_guard lock(kept->decoding); !kept->values) {
        const StoredChunk stored = reader.fetch(first);
        if (stored.size == 0) {
            for (std::size_t i = 0; i < spectra; ++i)
                std::ranges::fill(floats.subspan(i * slab.channels, channels), reader.unwritten_value);
            return true;
        }
        if (fits_in_place)
            return decode(stored, reader.filters, std::as_writable_bytes(floats).first(bytes));
        auto values = std::make_unique_for_overwrite<std::byte[]>(bytes);
        if (!decode(stored, reader.filters, {values.get(), bytes}))
            return false;
        kept->values = std::move(values);
    }
    const Unpacker unpacker(reader.format);
    for (std::size_t i = 0; i < spectra; ++i)
        unpacker.unpack({kept->values.get(), bytes},
                        ((spectrum + i - first[0]) * shape[1] + slab.product - first[1]) * shape[2] + channel -
                            first[2],
                        1, floats.subspan(i * slab.channels, channels));
    return true;
}

} // namespace

ChunkMemory::Lease::Lease(ChunkMemory& memory, std::size_t bytes)
    : memory_(memory), bytes_(std::min(bytes, most_bytes)) {
    std::unique_lock lock(memory.mutex_);
    memory.returned_.wait(lock, [&] { return memory.leased_bytes_ + bytes_ <= most_bytes; });
    memory.leased_bytes_ += bytes_;
}

ChunkMemory::Lease::~Lease() {
    const std::lock_guard lock(memory_.mutex_);
    memory_.leased_bytes_ -= bytes_;
    memory_.returned_.notify_all();
}

std::shared_ptr<ChunkMemory::Kept> ChunkMemory::keep(const Key& key, std::size_t bytes) {
    constexpr std::size_t least_bytes = 1024; // so that what it takes to list tiny chunks counts too
    const std::lock_guard lock(mutex_);
    if (const auto known = kept_.find(key); known != kept_.end())
        return known->second;
    kept_bytes_ += oldest_first_.emplace_back(key, std::max(bytes, least_bytes)).second;
    for (; kept_bytes_ > most_bytes && oldest_first_.size() > 1; oldest_first_.pop_front()) {
        kept_.erase(oldest_first_.front().first);
        kept_bytes_ -= oldest_first_.front().second;
    }
    return kept_[key] = std::make_shared<Kept>();
}

std::uint64_t ChunkReader::buffer_bytes(std::size_t channels) const {
    constexpr std::size_t many_threads = 64;
    const bool are_whole = shape[0] == 1 && shape[1] == 1 && channels % shape[2] == 0;
    const std::size_t leased = many_threads * buffers_for(*this, are_whole && format.bits == 32) * chunk_bytes();
    return std::min(leased, ChunkMemory::most_bytes) + (are_whole ? 0 : ChunkMemory::most_bytes);
}

bool ChunkReader::read(const Slab& slab, std::span<float> floats) const {
    constexpr std::size_t least_thread_bytes = std::size_t{1} << 20; // which take far longer than starting it
    const std::uint64_t first_row = slab.first_spectrum / shape[0];
    const std::uint64_t first_column = slab.first_channel / shape[2];
    const std::size_t columns = (slab.first_channel + slab.channels - 1) / shape[2] + 1 - first_column;
    const std::size_t chunks = ((slab.first_spectrum + slab.spectra - 1) / shape[0] + 1 - first_row) * columns;
    const std::size_t threads = std::clamp<std::size_t>(chunks * chunk_bytes() / least_thread_bytes, 1, slab.threads);
    std::atomic<std::size_t> next = 0;
    std::atomic<bool> is_sound = true;
    run_all(std::min(threads, chunks), threads, [&](std::size_t /*thread*/) {
        for (std::size_t chunk = next++; chunk < chunks && is_sound; chunk = next++) {
            const ChunkShape first{(first_row + chunk / columns) * shape[0], slab.product / shape[1] * shape[1],
                                   (first_column + chunk % columns) * shape[2]};
            if (!read_chunk(*this, first, slab, floats))
                is_sound = false;
        }
    });
    return is_sound;
}

} // namespace ozma
