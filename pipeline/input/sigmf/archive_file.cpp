#include "pipeline/input/sigmf/archive_file.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/input/scratch_file.hpp"

#include <fmt/core.h>

#ifdef OZMA_HAS_LIBARCHIVE
#include <archive.h>
#include <archive_entry.h>
#endif

namespace ozma {
namespace {

bool is_tar(const File& file) {
    return file.text(257, 5) == "ustar";
}

bool is_named_sigmf(const std::filesystem::path& path) {
    return lower_case(path.filename().string()).find(".sigmf") != std::string::npos;
}

} // namespace

#ifdef OZMA_HAS_LIBARCHIVE

namespace {

class MemberReader {
public:
    explicit MemberReader(const File& file) : path_(file.path()), reader_(archive_read_new(), archive_read_free) {
        constexpr std::size_t block_bytes = 65536;
        for (const auto support :
             {archive_read_support_filter_gzip, archive_read_support_filter_bzip2, archive_read_support_filter_xz,
              archive_read_support_filter_zstd, archive_read_support_format_tar, archive_read_support_format_zip})
            support(reader_.get());
        if (archive_read_open_filename(reader_.get(), absolute(file.location()).c_str(), block_bytes) != ARCHIVE_OK)
            fail();
    }

    /// Moves to the next regular file, if there is one. A name that the locale lacks letters for is only a warning.
    bool next() {
        constexpr std::size_t max_entries = 30000;
        while (++entries_ <= max_entries) {
            const int status = archive_read_next_header(reader_.get(), &entry_);
            if (status == ARCHIVE_EOF)
                return false;
            if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
                fail();
            if (archive_entry_filetype(entry_) == AE_IFREG && archive_entry_pathname(entry_) != nullptr)
                return true;
        }
        throw InputError(path_, fmt::format("the archive has over {} entries", max_entries));
    }

    [[nodiscard]] ArchiveMember member() const {
        return {archive_entry_pathname(entry_), static_cast<std::uint64_t>(archive_filter_bytes(reader_.get(), 0)),
                static_cast<std::uint64_t>(std::max<la_int64_t>(archive_entry_size(entry_), 0))};
    }

    /// Whether the member's bytes lie in the file as they are.
    [[nodiscard]] bool is_in_place() const {
        return archive_filter_code(reader_.get(), 0) == ARCHIVE_FILTER_NONE &&
               (archive_format(reader_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
               archive_entry_sparse_count(entry_) == 0;
    }

    /// The member's next bytes; empty at its end.
    std::span<const char> read(std::span<char> room) {
        const la_ssize_t count = archive_read_data(reader_.get(), room.data(), room.size());
        if (count < 0)
            fail();
        return room.first(static_cast<std::size_t>(count));
    }

private:
    [[noreturn]] void fail() const {
        const char* const cause = archive_error_string(reader_.get());
        throw InputError(path_, fmt::format("the archive is cut short or damaged: {:.200}", cause ? cause : ""));
    }

    std::filesystem::path path_;
    std::unique_ptr<archive, int (*)(archive*)> reader_;
    archive_entry* entry_ = nullptr;
    std::size_t entries_ = 0;
};

// Empty if any member has to be unpacked.
std::optional<std::vector<ArchiveMember>> members_in_place(const File& file) {
    constexpr std::uint64_t tar_padding = 1024; // the rest of a block, and the next header
    std::vector<ArchiveMember> members;
    for (MemberReader reader(file); reader.next();) {
        if (!reader.is_in_place())
            return std::nullopt;
        const ArchiveMember& last = members.emplace_back(reader.member());
        if (last.bytes + tar_padding > file.size() - std::min(last.offset, file.size())) // nothing whole follows
            break;
    }
    return members;
}

ArchiveContent unpacked(const File& file, const std::filesystem::path& folder) {
    const auto no_room = [&] {
        return InputError(file.path(),
                          fmt::format("{} cannot hold it unpacked; set TMPDIR to a folder that can", folder.string()));
    };
    FileHandle copy = open_nameless(folder);
    std::error_code error;
    const std::uint64_t room = std::filesystem::space(folder, error).available / 10 * 9; // leaves some for the result
    if (!copy || error)
        throw no_room();

    std::vector<ArchiveMember> members;
    std::vector<char> buffer(std::size_t{1} << 20);
    std::uint64_t size = 0;
    for (MemberReader reader(file); reader.next();) {
        ArchiveMember& member = members.emplace_back(reader.member());
        if (member.bytes > room - size)
            throw no_room();
        member.offset = size;
        for (std::span<const char> piece; !(piece = reader.read(buffer)).empty(); size += piece.size())
            if (size + piece.size() > room || std::fwrite(piece.data(), 1, piece.size(), copy.get()) != piece.size())
                throw no_room();
        member.bytes = size - member.offset;
    }
    if (std::fflush(copy.get()) != 0)
        throw no_room();
    return {File(file.path(), std::move(copy)), std::move(members)};
}

} // namespace

bool is_sigmf_archive(const File& file) try {
    if (is_tar(file) || compression_of(file).empty())
        return is_tar(file);
    MemberReader reader(file);
    return reader.next() && (is_named_sigmf(file.path()) || is_named_sigmf(reader.member().name));
} catch (const InputError&) {
    return false;
}

ArchiveContent open_archive(File file, const std::filesystem::path& folder) {
    std::optional<std::vector<ArchiveMember>> members = members_in_place(file);
    return members ? ArchiveContent{std::move(file), std::move(*members)} : unpacked(file, scratch_folder(folder));
}

#else

bool is_sigmf_archive(const File& file) {
    return is_tar(file) || (!compression_of(file).empty() && is_named_sigmf(file.path()));
}

ArchiveContent open_archive(File file, const std::filesystem::path& /*folder*/) {
    throw InputError(file.path(), "is an archive, and this Ozma was built without libarchive; unpack it first, or "
                                  "install libarchive-dev and build again");
}

#endif

} // namespace ozma
