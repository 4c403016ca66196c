#pragma once

#include "pipeline/input/live/descriptor.hpp"
#include "pipeline/input/live/instant.hpp"

#include <filesystem>
#include <span>
#include <vector>

namespace ozma {

/// The bytes of standard input, a named pipe or a file that have come and are not yet used.
class PipeBytes {
public:
    static constexpr std::uint64_t most_held_bytes = std::uint64_t{4} << 30; // a second at 32 Gbit/s

    /// It does not wait for a writer. Throws InputError, as does read_more().
    PipeBytes(const std::filesystem::path& path, ReadClock clock);

    /// Waits a moment for more, and returns whether any came. Once `is_stopped`, the pipe ends within half a second.
    bool read_more(bool is_stopped);
    [[nodiscard]] bool has_ended() const { return has_ended_; }

    [[nodiscard]] std::span<const std::byte> held() const { return std::span(buffer_).first(end_).subspan(first_); }
    [[nodiscard]] std::string_view text() const {
        return {reinterpret_cast<const char*>(held().data()), end_ - first_};
    }
    /// For the size of a block that has to come whole. Throws InputError.
    void check_can_hold(std::uint64_t bytes) const;
    /// Forgets the first bytes that it holds.
    void drop(std::size_t bytes) { first_ += bytes; }

    [[nodiscard]] const std::filesystem::path& name() const { return name_; }
    [[nodiscard]] bool is_file() const { return is_file_; }
    [[nodiscard]] Instant first_arrival() const { return first_arrival_.value_or(last_arrival_); }
    [[nodiscard]] Instant last_arrival() const { return last_arrival_; }
    /// The time since the first byte came.
    [[nodiscard]] double age_s() const { return first_arrival_ ? clock_().steady_s - first_arrival_->steady_s : 0; }

private:
    void make_room();

    std::filesystem::path name_;
    ReadClock clock_;
    Descriptor descriptor_;
    bool is_file_ = false;
    bool has_ended_ = false;
    bool is_trickling_ = false;
    std::optional<double> deadline_s_;
    std::optional<Instant> first_arrival_;
    Instant last_arrival_;
    std::vector<std::byte> buffer_;
    std::size_t first_ = 0;
    std::size_t end_ = 0;
};

} // namespace ozma
