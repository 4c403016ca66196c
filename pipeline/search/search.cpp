#include "pipeline/search/search.hpp"

#include "pipeline/number.hpp"
#include "pipeline/search/search_plan.hpp"

#include <fmt/core.h>

#include <numeric>

namespace ozma {
namespace {

// Thrown in one device's thread when another's has failed.
struct Abandoned : std::exception {};

std::vector<DeviceChoice> devices_of(const Machine& machine) {
    std::vector<DeviceChoice> devices{machine.device};
    devices.insert(devices.end(), machine.more_devices.begin(), machine.more_devices.end());
    if (machine.device.kind == DeviceChoice::Kind::all) { // which by itself is the first GPU
        const std::vector<DeviceDescription> known = list_devices();
        for (std::size_t index = 1; index < known.size() && known[index].is_gpu; ++index)
            devices.push_back({DeviceChoice::Kind::opencl, index});
    }
    return devices;
}

Findings scan_on_each(std::span<const DeviceChoice> devices, const SearchPlan& plan, const Machine& machine,
                      CheckpointSettings checkpoints, const Observer& observer) {
    const std::size_t count = devices.size();
    checkpoints.shared = true;

    std::mutex mutex;
    std::vector<double> shares(count);
    std::vector<std::string> said;
    std::exception_ptr failure;
    const auto once = [&](const std::function<void(const std::string&)>& tell) {
        return [&](const std::string& line) {
            if (const std::lock_guard lock(mutex); std::ranges::count(said, line) == 0)
                tell(said.emplace_back(line));
        };
    };
    const auto fail = [&](const std::exception_ptr& cause) {
        const std::lock_guard lock(mutex);
        failure = failure ? failure : cause;
    };
    std::vector<std::optional<Findings>> parts(count);
    run_all(count, count, [&](std::size_t index) {
        Machine own = machine;
        own.device = devices[index];
        own.device.portable = machine.device.portable;
        own.threads = fft::divide_up(machine.threads.value_or(available_cores()), count);
        if (own.memory_bytes)
            *own.memory_bytes /= count;
        const auto progress = [&](double share) {
            const std::lock_guard lock(mutex);
            if (failure)
                throw Abandoned();
            shares[index] = share;
            observer.progress(std::reduce(shares.begin(), shares.end()) / real(count));
        };
        try {
            parts[index] =
                plan.scan({index, count}, own, checkpoints, {once(observer.notice), once(observer.warning), progress});
        } catch (const InputError& error) {
            fail(std::make_exception_ptr(
                InputError(fmt::format("for one of {} devices, which share the memory: {}", count, error.what()))));
        } catch (...) {
            fail(std::current_exception());
        }
    });
    if (failure)
        std::rethrow_exception(failure);

    Findings all = plan.no_findings();
    double longest_s = 0;
    for (std::size_t index = 0; index < count; ++index) {
        plan.merge(all, parts[index].value(), {index, count});
        longest_s = std::max(longest_s, parts[index].value().elapsed_s);
    }
    all.elapsed_s = longest_s;
    plan.follow_leads(all, machine, observer);
    return all;
}

} // namespace

SearchResult search_on(std::unique_ptr<Backend> backend, const Recording& recording, const SearchSettings& settings,
                       const Observer& observer) {
    const SearchPlan plan(recording, settings, observer);
    return plan.conclude(plan.scan({}, settings.machine, {}, observer, std::move(backend)), settings.machine, observer);
}

SearchResult search(const Recording& recording, const SearchSettings& settings, const Observer& observer,
                    const CheckpointSettings& checkpoints) {
    const SearchPlan plan(recording, settings, observer);
    const Machine& machine = settings.machine;
    const std::vector<DeviceChoice> devices = devices_of(machine);
    return plan.conclude(devices.size() == 1 ? plan.scan({}, machine, checkpoints, observer)
                                             : scan_on_each(devices, plan, machine, checkpoints, observer),
                         machine, observer);
}

} // namespace ozma
