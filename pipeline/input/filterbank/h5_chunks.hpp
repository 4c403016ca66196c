// The HDF5 library serves one thread at a time. So for the usual filters it only says where a chunk is, and any number
// of threads read and decode chunks here.
#pragma once

#include "pipeline/input/filterbank/bitshuffle.hpp"
#include "pipeline/input/filterbank/filterbank.hpp"

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

namespace ozma {

/// A place or a size in a dataset: by spectrum, product and channel.
using ChunkShape = std::array<std::uint64_t, 3>;

struct ChunkFilter {
    enum class Kind : std::uint8_t { shuffle, deflate, bitshuffle };

    Kind kind = Kind::shuffle;
    std::size_t element_bytes = 0;
    std::size_t block_elements = 0;                        ///< of bitshuffle
    BlockCompression compression = BlockCompression::none; ///< likewise

    [[nodiscard]] bool keeps_size() const { return kind != Kind::deflate && compression == BlockCompression::none; }
};

/// A chunk as the file holds it.
struct StoredChunk {
    std::size_t size = 0; ///< 0 if it was never written
    ReadBytes read{};
    std::uint32_t skipped_filters = 0; ///< a bit for each
};

/// The memory for chunks that the files of one recording share.
class ChunkMemory {
public:
    /// For the chunks that are being decoded; and as much again for those that are kept.
    static constexpr std::size_t most_bytes = std::size_t{64} << 20;

    /// Holds some of the first kind, and waits until there is so much.
    class Lease {
    public:
        Lease(ChunkMemory& memory, std::size_t bytes);
        Lease(const Lease&) = delete;
        Lease& operator=(const Lease&) = delete;
        ~Lease();

    private:
        ChunkMemory& memory_;
        std::size_t bytes_;
    };

    struct Kept {
        std::mutex decoding;
        std::unique_ptr<std::byte[]> values; ///< null until a thread has decoded them
    };
    using Key = std::pair<const void*, ChunkShape>; ///< a dataset, and the chunk's first value

    /// The place for a chunk that serves several reads. The oldest ones make room for it.
    std::shared_ptr<Kept> keep(const Key& key, std::size_t bytes);

private:
    std::mutex mutex_;
    std::condition_variable returned_;
    std::size_t leased_bytes_ = 0;
    std::size_t kept_bytes_ = 0;
    std::map<Key, std::shared_ptr<Kept>> kept_;
    std::deque<std::pair<Key, std::size_t>> oldest_first_; // with their bytes
};

/// Reads slabs from one chunked dataset.
struct ChunkReader {
    ChunkShape shape;
    fft::SampleFormat format;
    std::vector<ChunkFilter> filters; ///< in the order of writing; all but the last keep the size
    float unwritten_value;
    std::function<StoredChunk(const ChunkShape& first)> fetch;
    ChunkMemory& memory;

    [[nodiscard]] std::size_t chunk_bytes() const { return format.bytes(shape[0] * shape[1] * shape[2]); }
    /// As SpectraFile::buffer_bytes().
    [[nodiscard]] std::uint64_t buffer_bytes(std::size_t channels) const;
    /// As SpectraFile::read(). Returns false if a chunk is damaged.
    [[nodiscard]] bool read(const Slab& slab, std::span<float> floats) const;
};

} // namespace ozma
