#include "pipeline/storage/state_image.hpp"

#include "pipeline/input/hdf5_access.hpp"

namespace ozma {

std::vector<std::byte> state_image(const State& state) try {
    const auto held = hold_hdf5();
    H5::Exception::dontPrint();
    H5::H5File file = hdf5_file_in_memory();
    state.write_to(file, true);
    return hdf5_image_of(file);
} catch (const H5::Exception& error) {
    throw std::runtime_error("findings cannot be stored: " + error.getDetailMsg());
}

std::unique_ptr<State> state_in(std::span<const std::byte> image) try {
    const auto held = hold_hdf5();
    H5::Exception::dontPrint();
    return std::make_unique<State>(open_hdf5_image(image).openGroup("/"));
} catch (const H5::Exception&) {
    throw InputError("is damaged");
}

} // namespace ozma
