#pragma once

#include "app/arguments.hpp"

namespace ozma {

/// A page that a command is asked to write.
struct ReportFile {
    std::filesystem::path path;
    std::optional<std::size_t> pictures;
    bool overwrite = false;

    /// Those for all but the path. They keep a reference to this.
    std::vector<Argument> arguments();
    /// An earlier report is replaced unasked, since it can be drawn again. Throws InputError.
    void check(std::span<const std::filesystem::path> inputs) const;
    void write(std::string_view html) const;
};

} // namespace ozma
