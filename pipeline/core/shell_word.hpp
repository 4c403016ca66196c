#pragma once

#include "pipeline/core/names.hpp"

namespace ozma {

/// Quoted, so that a shell takes it as it is.
inline std::string shell_word(std::string_view text) {
    return "'" + replaced(text, "'", R"('\'')") + "'";
}

} // namespace ozma
