// Samples that come from the caller rather than from a file.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#pragma GCC visibility push(default)
namespace ozma {

/// One stream of bare samples, packed as in a headerless file. The job's keys `format` (such as cf32 or cs8),
/// `sample_rate` and `center_frequency` say what they are.
class Source {
public:
    Source() = default;
    Source(const Source&) = delete;
    Source& operator=(const Source&) = delete;
    virtual ~Source() = default;

    /// How many bytes it will give in all. Thresholds and plans depend on that, so it must be known at the start.
    [[nodiscard]] virtual std::uint64_t size() const = 0;

    /// Fills all of `bytes` with those from `offset` on, which lie within size(). An exception ends the run, and
    /// reaches the caller of run(). Once the search is over, it only costs the pictures.
    virtual void read(std::uint64_t offset, std::span<std::byte> bytes) = 0;

    /// If false, each read starts where the one before ended, and only one is under way at a time, though not always on
    /// the same thread. If true, reads come in any order and from several threads at once. Only then does the report
    /// have pictures.
    [[nodiscard]] virtual bool can_seek() const { return false; }
};

/// Samples in memory. They are not copied, and must last as long as this does.
class MemorySource final : public Source {
public:
    explicit MemorySource(std::span<const std::byte> bytes) : bytes_(bytes) {}

    [[nodiscard]] std::uint64_t size() const override { return bytes_.size(); }
    void read(std::uint64_t offset, std::span<std::byte> bytes) override {
        std::copy_n(bytes_.data() + offset, bytes.size(), bytes.data());
    }
    [[nodiscard]] bool can_seek() const override { return true; }

private:
    std::span<const std::byte> bytes_;
};

} // namespace ozma
#pragma GCC visibility pop
