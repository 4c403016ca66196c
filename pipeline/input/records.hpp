// What a stream needs of the readers, to take a recording piece by piece while it arrives.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

/// By the content, else the name. Throws InputError.
Format detect_format(const File& file);

/// With the user's overrides. Throws InputError.
std::unique_ptr<Recording> open_files(std::vector<File> files, const InputSettings& settings);

/// After a header, the samples lie in records of one size, each of which can be read without the others.
struct Records {
    std::uint64_t offset = 0; ///< of the first
    std::size_t bytes = 0;
    std::size_t samples = 0;                     ///< of one stream
    std::optional<std::uint64_t> stated_bytes{}; ///< of all, if the header says
};

// Each throws InputError if the header is wrong, or not all there.
Records dada_records(const File& file, const InputSettings& settings);
Records fil_records(File file);
/// Of the first data chunk.
Records wav_records(const File& file);

inline constexpr std::size_t wav_chunk_header_bytes = 8;

/// Whether these four characters could name a chunk of a WAV file.
bool is_wav_chunk_id(std::string_view id);

/// Where a block of GUPPI RAW lies, with its header.
struct GuppiExtent {
    std::uint64_t first = 0;
    std::uint64_t end = 0;
    std::uint64_t sure_at = 0; ///< `end` holds only if the file is this long, or will grow no more
    std::uint64_t padding = 0; ///< that may follow it
    std::uint64_t packet = 0;  ///< PKTIDX
};

/// The block at `offset`, or after the `padding` there. Empty if the file ends within the block's header. Throws
/// InputError.
std::optional<GuppiExtent> guppi_extent(const File& file, std::uint64_t offset, std::uint64_t padding);

/// How an open GUPPI RAW recording advances from one block to the next.
struct GuppiStep {
    std::uint64_t samples = 0;
    std::uint64_t packets = 0; ///< 0 if PKTIDX does not count
};

GuppiStep guppi_step(const Recording& recording);

} // namespace ozma
