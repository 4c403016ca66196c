#pragma once

#include "pipeline/storage/state.hpp"
#include "tests/support/files.hpp"

#include <H5Cpp.h>

namespace ozma::test {

/// A State in an HDF5 file, which can be changed as a forger would change it.
class StoredState {
public:
    explicit StoredState(const std::function<void(State&)>& store)
        : file_((folder_ / "state.h5").string(), H5F_ACC_TRUNC) {
        State state;
        store(state);
        state.write_to(file_, false);
    }

    [[nodiscard]] std::unique_ptr<State> open() const { return std::make_unique<State>(file_.openGroup("/")); }

    /// The paths of all datasets under a group.
    [[nodiscard]] std::vector<std::string> names(const std::string& path = "/") const {
        std::vector<std::string> all;
        const H5::Group group = file_.openGroup(path);
        for (hsize_t index = 0; index < group.getNumObjs(); ++index)
            if (const std::string name = path + group.getObjnameByIdx(index);
                file_.childObjType(name) == H5O_TYPE_GROUP)
                std::ranges::copy(names(name + "/"), std::back_inserter(all));
            else
                all.push_back(name);
        return all;
    }

    [[nodiscard]] std::vector<std::byte> bytes_of(const std::string& name) const {
        const H5::DataSet dataset = file_.openDataSet(name);
        std::vector<std::byte> bytes(dataset.getInMemDataSize());
        dataset.read(bytes.data(), dataset.getDataType());
        return bytes;
    }

    void replace(const std::string& name, std::span<const std::byte> bytes, bool mends_checksum = true) {
        const H5::DataSet dataset = file_.openDataSet(name);
        dataset.write(bytes.data(), dataset.getDataType());
        if (const std::uint32_t sum = checksum(bytes); mends_checksum)
            dataset.openAttribute("crc32").write(H5::PredType::NATIVE_UINT32, &sum);
    }

private:
    Scratch folder_;
    H5::H5File file_;
};

} // namespace ozma::test
