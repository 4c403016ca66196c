#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ozma::fft {
class Device;
class Pacer;
} // namespace ozma::fft

namespace ozma {

struct DeviceChoice {
    enum class Kind : std::uint8_t {
        automatic, ///< the best GPU, else FFTW
        cpu,       ///< FFTW
        opencl,
        all, ///< every GPU, for a search; else as `automatic`
    };
    Kind kind = Kind::automatic;
    std::optional<std::size_t> index{};  ///< into list_devices(); the best if empty
    bool portable = false;               ///< keep to the limits that the device reports
    std::shared_ptr<fft::Pacer> pacer{}; ///< if set, it slices the launches, as a guest on a desktop must
    std::function<std::shared_ptr<fft::Device>()> open{}; ///< if set, it stands in for open_device()
};

/// Where stages do their arithmetic: on an OpenCL device, or else on the host.
struct Backend {
    std::string name = "FFTW";
    std::shared_ptr<fft::Device> device{};

    static Backend on(std::shared_ptr<fft::Device> device);
    /// The host, for work that has no FFT in it.
    static Backend without_fft() { return {"the CPU"}; }
};

struct DeviceDescription {
    std::string name;
    std::string driver;
    bool is_gpu = false;
    std::size_t compute_units = 0;
    std::uint64_t memory_bytes = 0;
    std::uint64_t local_bytes = 0;
};

/// The OpenCL devices, best first.
std::vector<DeviceDescription> list_devices();

/// What to do if a GPU seems to be there that OpenCL does not show; otherwise empty.
std::string hidden_gpu_advice();

/// Throws InputError if there is no such device.
void check_device(const DeviceChoice& choice);

/// The chosen OpenCL device, or null if the choice comes to FFTW. Throws InputError if there is no such device.
std::shared_ptr<fft::Device> open_device(const DeviceChoice& choice);

/// The same choice, whose device starts to open at once, on a thread of its own. The first open_device() takes it.
DeviceChoice opening_early(DeviceChoice choice);

/// For work that only an OpenCL device can do, so that `auto` takes the best one of any kind. `purpose` starts the
/// message that refuses the CPU.
std::shared_ptr<fft::Device> open_opencl_device(DeviceChoice choice, std::string_view purpose);

Backend open_backend(const DeviceChoice& choice);

/// The cores that this process may use.
std::size_t available_cores();

} // namespace ozma
