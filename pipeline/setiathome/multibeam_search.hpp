#pragma once

#include "pipeline/search/module.hpp"

namespace ozma::multibeam {

/// SETI@home's search of one work unit, which is read whole and gone through many times. docs/multibeam.md explains it.
SearchModule search_module();

} // namespace ozma::multibeam
