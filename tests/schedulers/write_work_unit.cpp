// write-work-unit FILE: a small unit of SETI@home's with a signal, for the tests that are scripts.
#include "tests/support/work_unit.hpp"

#include <fstream>

int main(int argc, char** argv) {
    if (argc != 2)
        return 2;
    std::ofstream file(argv[1], std::ios::binary);
    file << ozma::test::WorkUnit().tone(100, 0, [](double time_s) { return time_s < 8 ? 5 : 0; }).text();
    return file.flush() ? 0 : 1;
}
