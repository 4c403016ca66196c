#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>

namespace ozma {

/// The arguments, the job or the input are at fault. The message is one line: the file, the cause, the way out.
class InputError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
    InputError(const std::filesystem::path& file, const std::string& cause)
        : std::runtime_error(file.string() + ": " + cause) {}

    /// A copy that blames one of the job's keys. A message that names the option's flag needs none of this.
    [[nodiscard]] InputError about(std::string its_key) const {
        InputError copy = *this;
        copy.key = std::move(its_key);
        return copy;
    }

    std::string key;
};

/// Does `work`, and puts the name of `file` before any InputError from it.
template <typename Work>
auto with_file_context(const std::filesystem::path& file, Work work) {
    try {
        return work();
    } catch (const InputError& error) {
        throw InputError(file, error.what()).about(error.key);
    }
}

/// An OpenCL device could not do its work.
class DeviceError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Another program has the device, or too much of its memory.
class DeviceBusyError : public DeviceError {
public:
    using DeviceError::DeviceError;
};

/// A device's result disagrees with FFTW's.
class MismatchError : public DeviceError {
public:
    using DeviceError::DeviceError;
};

} // namespace ozma
