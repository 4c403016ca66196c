#pragma once

#include "pipeline/input/settings.hpp"

#include <complex>

namespace ozma::test {

/// A small recording in one file, with a layout and samples drawn at random.
struct Example {
    std::string bytes;
    InputSettings settings; ///< what a user has to give, but for the file
    std::vector<std::vector<std::complex<float>>> streams;
};

/// For any format but h5 and setiathome. SigMF comes as an archive.
Example random_example(Format format, unsigned seed);

} // namespace ozma::test
