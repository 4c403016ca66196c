// Other people's recordings, with an answer key, in $OZMA_REAL_DATA. Their tests are skipped without them.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <iostream>

namespace ozma::test {

inline std::filesystem::path real_data() {
    const char* const chosen = std::getenv("OZMA_REAL_DATA");
    return chosen != nullptr ? chosen : OZMA_SOURCE_DIR "/../shared/data";
}

inline bool skipped() {
    const bool absent = !exists(real_data() / "expected.json");
    if (absent)
        std::cout << "SKIPPED: no real recordings in " << real_data() << '\n';
    return absent;
}

} // namespace ozma::test
