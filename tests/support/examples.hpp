#pragma once

#include "pipeline/input/settings.hpp"

#include <complex>
#include <iostream>

namespace ozma::test {

/// A small recording in one file, with a layout and samples drawn at random.
struct Example {
    std::string bytes;
    InputSettings settings; ///< what a user has to give, but for the file
    std::vector<std::vector<std::complex<float>>> streams;
};

/// Whether the build has the library that reads random_example() of this format.
inline bool is_built([[maybe_unused]] Format format) {
#ifndef OZMA_HAS_CFITSIO
    if (format == Format::psrfits)
        return false;
#endif
#ifndef OZMA_HAS_LIBARCHIVE
    if (format == Format::sigmf)
        return false;
#endif
    return true;
}

/// For a test that needs it: if the build lacks it, says so and returns true.
inline bool skipped_without(Format format) {
    if (!is_built(format))
        std::cout << "SKIPPED: built without cfitsio or libarchive\n";
    return !is_built(format);
}

/// For any format but h5, presto and setiathome. SigMF comes as an archive.
Example random_example(Format format, unsigned seed);

} // namespace ozma::test
