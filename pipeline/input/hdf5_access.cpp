#include "pipeline/input/hdf5_access.hpp"

#include <atomic>
#include <fmt/core.h>

namespace ozma {
namespace {

thread_local std::string innermost_cause;

// The C++ library's exceptions lack the cause, and the next call of any kind clears it from the stack.
herr_t keep_cause(hid_t stack, void* /*unused*/) {
    const auto keep = [](unsigned /*depth*/, const H5E_error2_t* error, void* /*unused*/) -> herr_t {
        if (innermost_cause.empty() && error->desc != nullptr)
            innermost_cause = error->desc;
        return 0;
    };
    return H5Ewalk2(stack, H5E_WALK_UPWARD, keep, nullptr);
}

} // namespace

std::unique_lock<std::recursive_mutex> hold_hdf5() {
    static std::recursive_mutex mutex;
    return std::unique_lock(mutex);
}

H5::FileAccPropList unlocked_access() {
    H5::FileAccPropList access;
    H5Pset_file_locking(access.getId(), false, true);
    return access;
}

// HDF5 takes two files in memory for the same if they have one name.
static std::string unused_name() {
    static std::atomic<std::uint64_t> files = 0;
    return "/dev/null/" + std::to_string(++files);
}

H5::H5File hdf5_file_in_memory() {
    constexpr std::size_t growth_bytes = std::size_t{1} << 20;
    const H5::FileAccPropList in_memory;
    in_memory.setCore(growth_bytes, false);
    return {unused_name(), H5F_ACC_TRUNC, H5::FileCreatPropList::DEFAULT, in_memory};
}

std::vector<std::byte> hdf5_image_of(const H5::H5File& file) {
    file.flush(H5F_SCOPE_GLOBAL);
    std::vector<std::byte> bytes(
        static_cast<std::size_t>(std::max<ssize_t>(0, H5Fget_file_image(file.getId(), nullptr, 0))));
    if (H5Fget_file_image(file.getId(), bytes.data(), bytes.size()) <= 0)
        throw H5::FileIException("H5Fget_file_image", "the file's image is not to be had");
    return bytes;
}

H5::H5File open_hdf5_image(std::span<const std::byte> image) {
    const H5::FileAccPropList in_memory;
    in_memory.setCore(image.size(), false);
    H5Pset_file_image(in_memory.getId(), const_cast<std::byte*>(image.data()), image.size()); // which copies it
    return {unused_name(), H5F_ACC_RDONLY, H5::FileCreatPropList::DEFAULT, in_memory};
}

void watch_hdf5_errors() {
    innermost_cause.clear();
    H5Eset_auto2(H5E_DEFAULT, keep_cause, nullptr);
}

std::optional<std::string> excuse_for_hdf5_error() {
    const auto mentions = [](const char* words) { return innermost_cause.find(words) != std::string::npos; };
    if (mentions("lock file"))
        return "cannot be locked on this file system; unset HDF5_USE_FILE_LOCKING";
    if (mentions("already open for write"))
        return "is marked as still being written; wait for its writer, or if that has died, run 'h5clear -s' on it";
    // Object headers have had no new version since HDF5 1.8, so an unknown one is damage.
    if (mentions("version") && !mentions("object header"))
        return fmt::format("is in a newer format than this build's HDF5 {}.{}.{} reads ({}); save it again without "
                           "libver='latest', or build Ozma with a newer HDF5",
                           H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE, innermost_cause);
    return std::nullopt;
}

} // namespace ozma
