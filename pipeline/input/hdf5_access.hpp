// How Ozma opens HDF5 files, and explains the library's failures.
#pragma once

#include <H5Cpp.h>

#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ozma {

/// The HDF5 library serves one thread at a time, so every use of it holds this. A thread may hold it more than once.
/// A thread that needs hold_interrupts() too takes that first.
[[nodiscard]] std::unique_lock<std::recursive_mutex> hold_hdf5();

/// Takes no file locks, which many cluster file systems lack. Ozma's own files appear whole, so they need none.
H5::FileAccPropList unlocked_access();

/// A new file that is never on disk, such a file's bytes, and the file with a copy of those. All throw H5::Exception.
H5::H5File hdf5_file_in_memory();
std::vector<std::byte> hdf5_image_of(const H5::H5File& file);
H5::H5File open_hdf5_image(std::span<const std::byte> image);

/// From now on this thread's HDF5 errors are not printed, and the cause of the first is kept.
void watch_hdf5_errors();

/// If the kept error has a cause other than a damaged file, a message that explains it.
std::optional<std::string> excuse_for_hdf5_error();

} // namespace ozma
