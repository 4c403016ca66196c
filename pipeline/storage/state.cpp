#include "pipeline/storage/state.hpp"

#include "pipeline/input/hdf5_access.hpp"

#include <cstring>
#include <utility>

namespace ozma {
namespace {

constexpr std::size_t piece_bytes = std::size_t{4} << 20;
constexpr std::size_t long_list_bytes = 4096;
constexpr std::size_t deflated_chunk_values = 65536; // a chunk of doubles then fits in HDF5's cache
constexpr const char* checksum_name = "crc32";

template <typename Read>
auto read_or_refuse(Read read) try {
    const auto held = hold_hdf5();
    H5::Exception::dontPrint();
    return read();
} catch (const H5::Exception&) {
    throw InputError("is damaged");
}

// The space of a one-dimensional dataset, with `count` values from `first` on selected.
H5::DataSpace slab_of(const H5::DataSet& dataset, hsize_t first, hsize_t count) {
    const H5::DataSpace space = dataset.getSpace();
    space.selectHyperslab(H5S_SELECT_SET, &count, &first);
    return space;
}

// A stranger's file must hold what it claims to, and lead to no other file.
void verify_dataset(const H5::DataSet& dataset) {
    constexpr std::uint64_t most_deflation = 1032;
    const H5::DSetCreatPropList layout = dataset.getCreatePlist();
    const H5::DataType type = dataset.getDataType();
    const auto count = static_cast<std::uint64_t>(dataset.getSpace().getSimpleExtentNpoints());
    require_valid(dataset.getSpace().getSimpleExtentNdims() == 1 && layout.getExternalCount() == 0 &&
                  layout.getLayout() != H5D_VIRTUAL &&
                  (type.getClass() == H5T_INTEGER || type.getClass() == H5T_FLOAT) &&
                  type.getSize() <= sizeof(double) &&
                  count <= dataset.getStorageSize() * (layout.getNfilters() > 0 ? most_deflation : 1));
    std::uint32_t sum = 0;
    std::vector<std::byte> piece;
    for (hsize_t first = 0, size = 0; first < count; first += size) {
        size = std::min<hsize_t>(count - first, piece_bytes / sizeof(double));
        piece.resize(size * type.getSize());
        dataset.read(piece.data(), type, H5::DataSpace(1, &size), slab_of(dataset, first, size));
        sum = checksum(piece, sum);
    }
    const H5::Attribute attribute = dataset.openAttribute(checksum_name);
    require_valid(attribute.getSpace().getSimpleExtentNpoints() == 1);
    std::uint32_t stored = 0;
    attribute.read(H5::PredType::NATIVE_UINT32, &stored);
    require_valid(stored == sum);
}

void verify_group(const H5::Group& group, int depth = 0) {
    constexpr int most_depth = 4; // links may form a loop
    require_valid(depth < most_depth);
    for (hsize_t index = 0; index < group.getNumObjs(); ++index) {
        const std::string name = group.getObjnameByIdx(index);
        require_valid(group.getLinkInfo(name).type == H5L_TYPE_HARD);
        if (group.childObjType(name) == H5O_TYPE_GROUP)
            verify_group(group.openGroup(name), depth + 1);
        else
            verify_dataset(group.openDataSet(name));
    }
}

} // namespace

struct State::Shared {
    bool reads = false;
    Copying copying = Copying::short_lists;
    std::optional<H5::Group> root{}; // of a file that is read
};

struct State::Column {
    // Some consecutive values: a copy, a reference, or floats that `make` gives.
    struct Run {
        std::vector<std::byte> copy{};
        std::span<const std::byte> referred{};
        std::uint64_t floats = 0;
        Piece make{};
    };

    [[nodiscard]] const H5::PredType& type() const {
        using Type = H5::PredType;
        if (number.kind == Number::Kind::floating)
            return number.bytes == sizeof(float) ? Type::NATIVE_FLOAT : Type::NATIVE_DOUBLE;
        if (number.kind == Number::Kind::signed_integer)
            return number.bytes == sizeof(std::int32_t) ? Type::NATIVE_INT32 : Type::NATIVE_INT64;
        return number.bytes == 1                       ? Type::NATIVE_UINT8
               : number.bytes == sizeof(std::uint32_t) ? Type::NATIVE_UINT32
                                                       : Type::NATIVE_UINT64;
    }

    void write(H5::Group& group, const std::string& name, bool deflated) const {
        const hsize_t size = count;
        const H5::DSetCreatPropList layout;
        if (deflated &&
            count * number.bytes > 4 * long_list_bytes) { // below that, the chunks' index outweighs the gain
            const hsize_t chunk = std::min<hsize_t>(size, deflated_chunk_values);
            layout.setChunk(1, &chunk);
            layout.setShuffle();
            layout.setDeflate(1);
        }
        const H5::DataSet target = group.createDataSet(name, type(), H5::DataSpace(1, &size), layout);
        hsize_t written = 0;
        std::uint32_t sum = 0;
        const auto append = [&](std::span<const std::byte> bytes) {
            if (const hsize_t values = bytes.size() / number.bytes; values > 0)
                target.write(bytes.data(), type(), H5::DataSpace(1, &values),
                             slab_of(target, std::exchange(written, written + values), values));
            sum = checksum(bytes, sum);
        };
        std::vector<float> piece;
        for (const Run& run : runs) {
            append(run.copy);
            append(run.referred);
            for (std::uint64_t first = 0; first < run.floats; first += piece.size()) {
                piece.resize(std::min<std::uint64_t>(run.floats - first, piece_bytes / sizeof(float)));
                run.make(first, piece);
                append(std::as_bytes(std::span(piece)));
            }
        }
        target.createAttribute(checksum_name, H5::PredType::NATIVE_UINT32, H5::DataSpace())
            .write(H5::PredType::NATIVE_UINT32, &sum);
    }

    // Long lists go straight from the file to their place, and single values through `buffer`.
    void read(std::span<std::byte> bytes) {
        const auto from_file = [&](std::span<std::byte> to, std::uint64_t first) {
            const hsize_t values = to.size() / number.bytes;
            read_or_refuse(
                [&] { dataset->read(to.data(), type(), H5::DataSpace(1, &values), slab_of(*dataset, first, values)); });
        };
        const std::uint64_t first = std::exchange(next, next + bytes.size() / number.bytes);
        if ((next - buffer_first) * number.bytes > buffer.size()) {
            if (bytes.size() >= long_list_bytes)
                return from_file(bytes, first);
            buffer.resize(std::min<std::uint64_t>(count - first, long_list_bytes) * number.bytes);
            from_file(buffer, buffer_first = first);
        }
        std::memcpy(bytes.data(), &buffer[(first - buffer_first) * number.bytes], bytes.size());
    }

    Number number;
    std::uint64_t count = 0;
    std::vector<Run> runs{}; // for writing
    std::optional<H5::DataSet> dataset{};
    std::uint64_t next = 0; // value to be read
    std::vector<std::byte> buffer{};
    std::uint64_t buffer_first = 0;
};

State::State(Copying copying) : shared_(std::make_shared<Shared>(Shared{.copying = copying})) {}

State::State(const H5::Group& group) : State() {
    read_or_refuse([&] {
        verify_group(group);
        shared_->root.emplace(group);
    });
    shared_->reads = true;
}

State::State(std::shared_ptr<Shared> shared, std::string path) : shared_(std::move(shared)), path_(std::move(path)) {}

State::~State() {
    const auto held = hold_hdf5();
    column_.reset();
    fields_.clear();
    shared_.reset();
}

bool State::reads() const {
    return shared_->reads;
}

State& State::field(std::string_view name) {
    auto entry = fields_.find(name);
    if (entry == fields_.end()) {
        const char* const joint = path_.empty() || path_.ends_with('/') ? "" : ".";
        entry = fields_.emplace(name, new State(shared_, path_ + joint + std::string(name))).first;
    }
    return *entry->second;
}

State& State::group(std::string_view name) {
    return field(std::string(name) + '/');
}

bool State::has_group(std::string_view name) const {
    if (!shared_->root)
        return fields_.contains(std::string(name) + '/');
    return read_or_refuse([&] { return shared_->root->nameExists(path_ + std::string(name)); });
}

bool State::lacks(std::string_view name) {
    const State& own = field(name);
    return reads() && !own.column_ &&
           !(shared_->root && read_or_refuse([&] { return shared_->root->nameExists(own.path_); }));
}

void State::drop_group(std::string_view name) {
    fields_.erase(std::string(name) + '/');
}

State::Column& State::column(Number number) {
    if (!column_) {
        column_ = std::make_unique<Column>(Column{number});
        if (shared_->root)
            read_or_refuse([&] {
                const H5::DataSet& dataset = column_->dataset.emplace(shared_->root->openDataSet(path_));
                column_->count = static_cast<std::uint64_t>(dataset.getSpace().getSimpleExtentNpoints());
            });
    }
    require_valid(column_->number == number);
    return *column_;
}

void State::require_left(Number number, std::uint64_t count) {
    require_valid(!reads() || count == 0 || count <= column(number).count - column(number).next);
}

void State::transfer_numbers(Number number, std::span<std::byte> bytes, bool may_refer) {
    if (bytes.empty())
        return;
    require_left(number, bytes.size() / number.bytes);
    Column& own = column(number);
    if (reads())
        return own.read(bytes);
    own.count += bytes.size() / number.bytes;
    if (own.runs.empty() || !own.runs.back().referred.empty() || own.runs.back().make)
        own.runs.emplace_back();
    if (Column::Run& run = own.runs.back();
        may_refer && bytes.size() >= long_list_bytes && shared_->copying == Copying::short_lists)
        run.referred = bytes;
    else
        run.copy.insert(run.copy.end(), bytes.begin(), bytes.end());
}

void State::transfer(bool& value) {
    std::uint8_t byte = value ? 1 : 0;
    transfer(byte);
    value = byte != 0;
}

void State::transfer(std::string& text) {
    std::uint64_t count = text.size();
    (*this)("count", count);
    field("utf8").require_left(number_of<std::uint8_t>, count);
    text.resize(count);
    field("utf8").transfer_numbers(number_of<std::uint8_t>, std::as_writable_bytes(std::span(text)), false);
}

void State::stream(std::string_view name, std::uint64_t count, const Piece& piece) {
    if (count == 0)
        return;
    State& own = field(name);
    if (!reads()) {
        own.column(number_of<float>).count += count;
        own.column_->runs.push_back({.floats = count, .make = piece});
        return;
    }
    std::vector<float> values;
    for (std::uint64_t first = 0; first < count; first += values.size()) {
        values.resize(std::min<std::uint64_t>(count - first, piece_bytes / sizeof(float)));
        own.transfer_numbers(number_of<float>, std::as_writable_bytes(std::span(values)), false);
        piece(first, values);
    }
}

std::uint64_t State::most_file_bytes() const {
    constexpr std::uint64_t most_header_bytes = 4096; // of one dataset or group, with its link
    std::uint64_t bytes = most_header_bytes + (column_ ? column_->count * column_->number.bytes : 0);
    for (const auto& entry : fields_)
        bytes += entry.second->most_file_bytes();
    return bytes;
}

void State::write_to(H5::Group& group, bool deflated) const {
    const auto held = hold_hdf5();
    if (path_.ends_with('/'))
        group.createGroup(path_);
    if (column_)
        column_->write(group, path_, deflated);
    for (const auto& entry : fields_)
        entry.second->write_to(group, deflated);
}

void State::rewind() {
    shared_->reads = true;
    if (column_)
        column_->buffer = std::move(column_->runs.front().copy);
    for (const auto& entry : fields_)
        entry.second->rewind();
}

} // namespace ozma
