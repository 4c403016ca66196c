#pragma once

#include "pipeline/input/file.hpp"

#include <vector>

namespace ozma {

struct TarMember {
    std::string name;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0; ///< as stated; an archive that is cut short holds fewer
};

bool is_tar(const File& file);

/// The regular files in a ustar, pax or GNU archive. Throws InputError.
std::vector<TarMember> list_tar(const File& file);

} // namespace ozma
