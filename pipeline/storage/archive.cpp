#include "pipeline/storage/archive.hpp"

namespace ozma {
namespace {

constexpr std::size_t buffer_bytes = std::size_t{1} << 20;

std::string heading_of(ArchiveKind kind) {
    return std::string("ozma ").append(kind.name).append("\n");
}

} // namespace

ArchiveWriter::ArchiveWriter(ArchiveKind kind, Sink sink) : sink_(std::move(sink)) {
    std::string heading = heading_of(kind);
    bytes(std::as_writable_bytes(std::span(heading)));
    transfer_version(kind.version);
}

void ArchiveWriter::bytes(std::span<std::byte> bytes) {
    while (!bytes.empty()) {
        const std::span part = bytes.first(std::min(bytes.size(), buffer_bytes - waiting_.size()));
        waiting_.insert(waiting_.end(), part.begin(), part.end());
        bytes = bytes.subspan(part.size());
        if (waiting_.size() == buffer_bytes)
            flush();
    }
}

void ArchiveWriter::flush() {
    checksum_ = checksum(waiting_, checksum_);
    sink_(waiting_);
    waiting_.clear();
}

std::uint32_t ArchiveWriter::finish() {
    flush();
    sink_(std::as_bytes(std::span(&checksum_, 1)));
    return checksum_;
}

ArchiveReader::ArchiveReader(ArchiveKind kind, std::uint64_t size, Source source)
    : source_(std::move(source)), end_(size - std::min<std::uint64_t>(size, sizeof checksum_)) {
    const std::string heading = heading_of(kind);
    std::string start(heading.size(), ' ');
    bytes(std::as_writable_bytes(std::span(start)));
    transfer_version(kind.version);
    require_valid(start == heading);

    std::vector<std::byte> block;
    for (std::uint64_t first = 0; first < end_; first += block.size()) {
        block.resize(std::min<std::uint64_t>(buffer_bytes, end_ - first));
        source_(first, block);
        checksum_ = checksum(block, checksum_);
    }
    std::uint32_t stored = 0;
    source_(end_, std::as_writable_bytes(std::span(&stored, 1)));
    require_valid(stored == checksum_);
    if (version() > kind.version)
        throw InputError("is from a later Ozma; upgrade to read it");
}

ArchiveReader::ArchiveReader(ArchiveKind kind, const File& file)
    : ArchiveReader(kind, file.size(),
                    [&file](std::uint64_t offset, std::span<std::byte> to) { file.read(offset, to); }) {}

ArchiveReader::ArchiveReader(ArchiveKind kind, std::span<const std::byte> bytes)
    : ArchiveReader(kind, bytes.size(), [bytes](std::uint64_t offset, std::span<std::byte> to) {
          std::ranges::copy(bytes.subspan(offset, to.size()), to.begin());
      }) {}

void ArchiveReader::skip(std::uint64_t count) {
    require_valid(count <= end_ - offset_);
    offset_ += count;
}

void ArchiveReader::bytes(std::span<std::byte> bytes) {
    const std::uint64_t first = offset_;
    skip(bytes.size());
    if (bytes.size() > buffer_bytes)
        return source_(first, bytes);
    if (offset_ > buffer_offset_ + buffer_.size()) {
        buffer_.resize(std::min<std::uint64_t>(buffer_bytes, end_ - first));
        source_(buffer_offset_ = first, buffer_);
    }
    std::ranges::copy(std::span(buffer_).subspan(first - buffer_offset_, bytes.size()), bytes.begin());
}

} // namespace ozma
