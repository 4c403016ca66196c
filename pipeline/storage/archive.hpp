// The binary form of a unit's packed samples, and of release 0.1's checkpoints and findings. Values go by position.
#pragma once

#include "pipeline/core/names.hpp"
#include "pipeline/input/file.hpp"
#include "pipeline/storage/validity.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <optional>

namespace ozma {

static_assert(std::endian::native == std::endian::little && sizeof(std::size_t) == 8);

/// What a file of this kind starts with, before its format version.
struct ArchiveKind {
    std::string_view name;
    std::uint32_t version;
};

/// Writes values or reads them back, so that one function describes both. It is called as a State is, and ignores the
/// names, so a struct's `store(archive, T&)` can serve both. Reading throws InputError.
class Archive {
public:
    Archive() = default;
    Archive(const Archive&) = delete;
    Archive& operator=(const Archive&) = delete;
    virtual ~Archive() = default;

    virtual void bytes(std::span<std::byte> bytes) = 0;
    /// Empty for one that writes.
    [[nodiscard]] virtual std::optional<std::uint64_t> left_to_read() const = 0;
    /// Of the format, which for one that reads may be an earlier one.
    [[nodiscard]] std::uint32_t version() const { return version_; }
    [[nodiscard]] bool reads() const { return left_to_read().has_value(); }

    template <typename T>
    Archive& operator()(std::string_view /*name*/, T& value) {
        one(value);
        return *this;
    }

    template <typename... Values>
    void transfer(Values&... values) {
        (one(values), ...);
    }

    /// An enumerator goes by its name in a table.
    template <typename Enum, typename Table>
    void named(std::string_view /*name*/, Enum& value, const Table& table) {
        std::string name = name_of(table, value);
        one(name);
        require_valid(std::ranges::any_of(table, [&](const auto& row) { return row.name == name; }));
        value = value_named(table, name);
    }

protected:
    void transfer_version(std::uint32_t own) { one(version_ = own); }

private:
    std::size_t length(std::size_t own, std::size_t least_item_bytes) {
        one(own);
        require_valid(!reads() || own <= left_to_read().value_or(0) / least_item_bytes);
        return own;
    }

    template <typename Number>
    void numbers(std::span<Number> values) {
        bytes(std::as_writable_bytes(values));
        if constexpr (std::is_floating_point_v<Number>)
            require_valid(!reads() || std::ranges::none_of(values, [](Number value) { return std::isnan(value); }));
    }

    void one(bool& value) {
        std::uint8_t byte = value ? 1 : 0;
        one(byte);
        value = byte != 0;
    }
    void one(std::string& text) {
        text.resize(length(text.size(), 1));
        numbers(std::span(text));
    }

    template <typename T>
    void one(T& value) {
        if constexpr (std::is_arithmetic_v<T>)
            numbers(std::span<T>(&value, 1));
        else
            store(*this, value);
    }

    template <typename T>
    void one(std::optional<T>& value) {
        bool is_there = value.has_value();
        one(is_there);
        if (reads())
            value = is_there ? std::optional<T>(T{}) : std::nullopt;
        if (value)
            one(*value);
    }

    template <typename T, std::size_t Size>
    void one(std::array<T, Size>& values) {
        for (T& value : values)
            one(value);
    }

    template <typename T>
    void one(std::vector<T>& values) {
        if constexpr (std::is_arithmetic_v<T>) {
            values.resize(length(values.size(), sizeof(T)));
            numbers(std::span(values));
        } else {
            const std::size_t count = length(values.size(), 1);
            if (reads())
                values.clear();
            for (std::size_t i = 0; i < count; ++i)
                one(i < values.size() ? values[i] : values.emplace_back());
        }
    }

    std::uint32_t version_ = 0;
};

class ArchiveWriter final : public Archive {
public:
    using Sink = std::function<void(std::span<const std::byte>)>;

    ArchiveWriter(ArchiveKind kind, Sink sink);

    void bytes(std::span<std::byte> bytes) override;
    [[nodiscard]] std::optional<std::uint64_t> left_to_read() const override { return std::nullopt; }
    /// Ends it with its checksum, which is returned too.
    std::uint32_t finish();

private:
    void flush();

    Sink sink_;
    std::vector<std::byte> waiting_;
    std::uint32_t checksum_ = 0;
};

class ArchiveReader final : public Archive {
public:
    using Source = std::function<void(std::uint64_t offset, std::span<std::byte>)>;

    /// Reads everything once, and throws InputError unless its kind, its version and its checksum are right.
    ArchiveReader(ArchiveKind kind, std::uint64_t size, Source source);
    /// These must outlive it.
    ArchiveReader(ArchiveKind kind, const File& file);
    ArchiveReader(ArchiveKind kind, std::span<const std::byte> bytes);

    void bytes(std::span<std::byte> bytes) override;
    [[nodiscard]] std::optional<std::uint64_t> left_to_read() const override { return end_ - offset_; }
    [[nodiscard]] std::uint64_t offset() const { return offset_; }
    [[nodiscard]] std::uint32_t stored_checksum() const { return checksum_; }
    void skip(std::uint64_t count);

private:
    Source source_;
    std::uint64_t end_;
    std::uint64_t offset_ = 0;
    std::uint32_t checksum_ = 0;
    std::vector<std::byte> buffer_;
    std::uint64_t buffer_offset_ = 0;
};

} // namespace ozma
