// SigMF archives, through libarchive: tar, compressed tar and zip.
#pragma once

#include "pipeline/input/file.hpp"

#include <vector>

namespace ozma {

struct ArchiveMember {
    std::string name;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0; ///< as stated; an archive that is cut short holds fewer
};

/// An archive's regular files, each in one piece in `file`.
struct ArchiveContent {
    File file;
    std::vector<ArchiveMember> members;
};

/// Whether it is a plain tar, or a compressed archive that has "sigmf" in its own name or its first file's.
bool is_sigmf_archive(const File& file);

/// A plain tar serves as it is. Any other archive is unpacked into a nameless file in `folder`. Throws InputError.
ArchiveContent open_archive(File file, const std::filesystem::path& folder);

} // namespace ozma
