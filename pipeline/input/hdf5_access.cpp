#include "pipeline/input/hdf5_access.hpp"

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
