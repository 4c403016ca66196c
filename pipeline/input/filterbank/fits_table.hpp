#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/text_header.hpp"

namespace ozma {

/// One binary table of a FITS file, through cfitsio. Everything throws InputError, and threads may call it at once.
class FitsTable {
public:
    struct Column {
        int number = 0; ///< 0 if the table has none of that name
        char type = 0;  ///< the letter of its TFORM, such as B for bytes or E for floats
        std::uint64_t count = 0;
        std::uint64_t offset = 0; ///< of its bytes in a row
        std::uint64_t bytes = 0;
        double scale = 1; ///< TSCAL and TZERO, which values() applies
        double zero = 0;
    };

    FitsTable(const File& file, const std::string& name);

    [[nodiscard]] Column column(const std::string& name) const;
    /// Part of a cell. Rows and values count from 0.
    [[nodiscard]] std::vector<double> values(const Column& column, std::uint64_t row, std::uint64_t first,
                                             std::size_t count) const;

    /// A value that is blank or an asterisk is left out.
    TextHeader primary;
    TextHeader header;
    std::uint64_t first_byte = 0; ///< of row 0 in the file
    std::uint64_t row_bytes = 0;
    std::uint64_t stated_rows = 0;

private:
    struct Handle;

    std::shared_ptr<Handle> handle_;
};

} // namespace ozma
