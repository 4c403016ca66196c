#include "pipeline/input/filterbank/fits_table.hpp"

#include "pipeline/core/error.hpp"

#include <fmt/core.h>

#ifdef OZMA_HAS_CFITSIO
#include <fitsio.h>
#endif

#include <array>
#include <mutex>
#include <regex>
#include <utility>

namespace ozma {

#ifdef OZMA_HAS_CFITSIO

namespace {

std::mutex fits_mutex; // the library shares its buffers between all who have opened one file

// The library takes memory for a table's columns even if the cards that lead to their number are damaged.
bool has_valid_start(const File& file, std::uint64_t offset) {
    constexpr std::size_t card_bytes = 80;
    if (file.text(offset, card_bytes).starts_with("XTENSION= 'IMAGE"))
        return true;
    return std::ranges::all_of(
        std::array{"XTENSION= +'(BIN|A3D)?TABLE *'", "BITPIX  = +8", "NAXIS   = +2", R"(NAXIS1  = +\d{1,18})",
                   R"(NAXIS2  = +\d{1,18})", R"(PCOUNT  = +\d{1,18})", "GCOUNT  = +1", R"(TFIELDS = +\d{1,3})"},
        [&](const std::string& start) {
            const std::string card = file.text(std::exchange(offset, offset + card_bytes), card_bytes);
            return std::regex_match(card, std::regex(start + " *(/[ -~]*)?"));
        });
}

} // namespace

struct FitsTable::Handle {
    explicit Handle(std::filesystem::path name) : path(std::move(name)) {}
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;

    ~Handle() {
        const std::lock_guard lock(fits_mutex);
        if (int status = 0; file != nullptr)
            fits_close_file(file, &status);
    }

    /// `work` takes the status that each of the library's functions sets, and that makes later ones do nothing.
    template <typename Work>
    void call(std::string_view failure, Work work) const {
        const std::lock_guard lock(fits_mutex);
        int status = 0;
        work(&status);
        if (status == 0)
            return;
        std::array<char, FLEN_STATUS> cause{};
        fits_get_errstatus(status, cause.data());
        throw InputError(path, fmt::format("{} ({})", failure, cause.data()));
    }

    void read_header(TextHeader& keywords) const {
        call("its header is damaged", [&](int* status) {
            int count = 0;
            fits_get_hdrspace(file, &count, nullptr, status);
            for (int card = 1; card <= count; ++card) {
                std::array<char, FLEN_CARD> name{};
                std::array<char, FLEN_CARD> value{};
                int own_status = 0; // one bad card matters only if its value is needed
                fits_read_keyn(file, card, name.data(), value.data(), nullptr, &own_status);
                std::string text(trimmed(value.data(), "' "));
                if (value.front() != '\'')
                    std::ranges::replace(text, 'D', 'E'); // Fortran's exponent
                if (text != "*")
                    keywords.add(name.data(), text);
            }
        });
    }

    /// Returns where its data start.
    [[nodiscard]] std::uint64_t enter_next_unit(const File& bytes, std::string_view failure) const {
        LONGLONG place = 0;
        call(failure, [&](int* status) { fits_get_hduaddrll(file, nullptr, nullptr, &place, status); });
        if (!has_valid_start(bytes, static_cast<std::uint64_t>(place)))
            throw InputError(path, fmt::format("{} (the file ends, or is damaged, at byte {})", failure, place));
        call(failure, [&](int* status) {
            fits_movrel_hdu(file, 1, nullptr, status);
            fits_get_hduaddrll(file, nullptr, &place, nullptr, status);
        });
        return static_cast<std::uint64_t>(place);
    }

    std::filesystem::path path;
    fitsfile* file = nullptr;
};

FitsTable::FitsTable(const File& file, const std::string& name)
    : primary(file.path()), header(file.path()), handle_(std::make_shared<Handle>(file.path())) {
    // Unlike fits_open_file(), it takes no brackets, addresses or commands from the name.
    handle_->call("cannot be opened as FITS", [&](int* status) {
        fits_open_diskfile(&handle_->file, absolute(file.location()).c_str(), READONLY, status);
    });
    handle_->read_header(primary);
    const std::string failure = "has no readable table named " + name;
    while (lower_case(header.text("EXTNAME")) != lower_case(name)) {
        first_byte = handle_->enter_next_unit(file, failure);
        header = TextHeader(file.path());
        handle_->read_header(header);
    }
    header.require(header.text("XTENSION") == "BINTABLE", failure);
    row_bytes = header.count("NAXIS1");
    stated_rows = header.count("NAXIS2");
    header.require(row_bytes > 0 && row_bytes < std::uint64_t{1} << 40, "the size of its table's rows is damaged");
    // A recorder that was interrupted has not counted its rows, and the library would refuse to read them.
    if (stated_rows == 0)
        handle_->file->Fptr->numrows =
            static_cast<LONGLONG>((file.size() - std::min(first_byte, file.size())) / row_bytes);
}

FitsTable::Column FitsTable::column(const std::string& name) const {
    Column column;
    handle_->call("its column " + name + " is damaged", [&](int* status) {
        if (int absent = 0; fits_get_colnum(handle_->file, CASEINSEN, std::string(name).data(), &column.number,
                                            &absent) == COL_NOT_FOUND) {
            column.number = 0;
            return;
        }
        std::array<char, FLEN_VALUE> type{};
        LONGLONG count = 0;
        if (fits_get_bcolparmsll(handle_->file, column.number, nullptr, nullptr, type.data(), &count, &column.scale,
                                 &column.zero, nullptr, nullptr, status) != 0)
            return;
        const FITSfile& table = *handle_->file->Fptr; // no function gives a column's place
        const auto start_of = [&](int index) {
            return index < table.tfield ? static_cast<std::uint64_t>(table.tableptr[index].tbcol) : row_bytes;
        };
        column.type = type.front();
        column.count = static_cast<std::uint64_t>(count);
        column.offset = start_of(column.number - 1);
        column.bytes = start_of(column.number) - column.offset;
    });
    header.require(column.offset <= row_bytes && column.bytes <= row_bytes - column.offset,
                   "its column " + name + " does not fit in a row");
    return column;
}

std::vector<double> FitsTable::values(const Column& column, std::uint64_t row, std::uint64_t first,
                                      std::size_t count) const {
    header.require(std::string_view("BIJKED").find(column.type) != std::string_view::npos &&
                       first + count <= column.count,
                   fmt::format("its column {} has too few numbers", column.number));
    std::vector<double> values(count);
    handle_->call(fmt::format("is damaged in row {}", row + 1), [&](int* status) {
        fits_read_col(handle_->file, TDOUBLE, column.number, static_cast<LONGLONG>(row) + 1,
                      static_cast<LONGLONG>(first) + 1, static_cast<LONGLONG>(count), nullptr, values.data(), nullptr,
                      status);
    });
    return values;
}

#else

FitsTable::FitsTable(const File& file, const std::string& /*name*/) : primary(file.path()), header(file.path()) {
    throw InputError(file.path(), "is FITS, and this Ozma was built without cfitsio; install libcfitsio-dev and build "
                                  "again");
}

FitsTable::Column FitsTable::column(const std::string& /*name*/) const {
    return {};
}

std::vector<double> FitsTable::values(const Column& /*column*/, std::uint64_t /*row*/, std::uint64_t /*first*/,
                                      std::size_t /*count*/) const {
    return {};
}

#endif

} // namespace ozma
