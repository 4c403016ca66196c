#include "pipeline/compute/execution.hpp"

#include <algorithm>

namespace ozma {

void check_devices(const ExecutionOptions& execution) {
    check_device(execution.device);
    std::ranges::for_each(execution.more_devices, check_device);
}

void run_on_device(const ExecutionOptions& execution, const Observer& observer, const DeviceWork& work,
                   const DeviceFailed& failed) {
    std::string name = "the OpenCL device does not start";
    std::string failure;
    try {
        const Backend backend = open_backend(execution.device);
        if (execution.device.kind != DeviceChoice::Kind::cpu && !backend.device)
            if (const std::string advice = hidden_gpu_advice(); !advice.empty())
                observer.notice(advice);
        name = backend.name;
        work(backend);
        return;
    } catch (const MismatchError& error) {
        failure = name + " disagrees with FFTW: " + error.what();
        if (execution.verify)
            throw MismatchError(failure + "; do not trust this device, and use --device cpu");
    } catch (const DeviceError& error) {
        failure = name + ": " + error.what();
        if (execution.waits_for_device && dynamic_cast<const DeviceBusyError*>(&error) != nullptr)
            throw DeviceBusyError(failure);
        if (execution.verify)
            throw DeviceError(failure + "; use --device cpu");
    }
    const std::string warning = failure + "; its results are discarded, and the work starts again on FFTW";
    observer.warning(warning);
    if (failed)
        failed(name, warning);
    work(Backend{});
}

} // namespace ozma
