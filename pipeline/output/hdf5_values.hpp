// How values are stored in the HDF5 files that Ozma writes: UTF-8 text, and 64-bit numbers but for floats in bulk.
#pragma once

#include <H5Cpp.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

namespace ozma {

inline H5::StrType text_type() {
    H5::StrType type(H5::PredType::C_S1, H5T_VARIABLE);
    type.setCset(H5T_CSET_UTF8);
    return type;
}

template <typename T>
auto type_of() {
    if constexpr (std::is_same_v<T, const char*>)
        return text_type();
    else if constexpr (std::is_same_v<T, std::byte>)
        return H5::IntType(H5::PredType::NATIVE_UINT8);
    else if constexpr (std::is_same_v<T, float>)
        return H5::FloatType(H5::PredType::NATIVE_FLOAT);
    else if constexpr (std::is_same_v<T, double>)
        return H5::FloatType(H5::PredType::NATIVE_DOUBLE);
    else
        return H5::IntType(H5::PredType::NATIVE_INT64);
}

inline void set_attribute(H5::H5Object& object, const std::string& name, const std::string& text) {
    object.createAttribute(name, text_type(), H5::DataSpace()).write(text_type(), text);
}

template <typename T>
requires std::is_arithmetic_v<T>
void set_attribute(H5::H5Object& object, const std::string& name, T number) {
    const auto value = static_cast<std::conditional_t<std::is_floating_point_v<T>, double, std::int64_t>>(number);
    const auto type = type_of<std::remove_const_t<decltype(value)>>();
    object.createAttribute(name, type, H5::DataSpace()).write(type, &value);
}

/// With no `shape`, it has one dimension. With a shape and no values, those are left to be written.
template <typename T>
H5::DataSet add_dataset(H5::Group& group, const std::string& name, const std::vector<T>& values,
                        std::vector<hsize_t> shape = {}, bool deflated = false) {
    if (shape.empty())
        shape = {values.size()};
    const H5::DataSpace space(static_cast<int>(shape.size()), shape.data());
    const auto type = type_of<T>();
    H5::DSetCreatPropList properties;
    if (const auto size = static_cast<hsize_t>(space.getSimpleExtentNpoints()); deflated && size > 0) {
        std::vector<hsize_t> chunk = shape;
        chunk.front() = std::clamp<hsize_t>((hsize_t{1} << 18) / (size / shape.front()), 1, shape.front());
        properties.setChunk(static_cast<int>(chunk.size()), chunk.data());
        properties.setShuffle();
        properties.setDeflate(1);
    }
    H5::DataSet dataset = group.createDataSet(name, type, space, properties);
    if (!values.empty())
        dataset.write(values.data(), type);
    return dataset;
}

} // namespace ozma
