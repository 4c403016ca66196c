#include "app/verify/checks.hpp"
#include "pipeline/diagnostics/accuracy.hpp"
#include "pipeline/stream/axes.hpp"

namespace ozma {
namespace {

constexpr std::size_t slab_size = 65536; // the least for which floats take two passes

// A plan passes over a layout that the driver cannot compile or launch. A report on a new GPU must not.
std::string refusal_of_first_layout(fft::Device& device, const fft::Transform& transform, fft::Sink sink) {
    const fft::Layout first = layouts_to_try(device, workload_of(device, transform, sink, fft::many_frames)).front();
    try {
        const fft::Passes trial(device, transform, sink, {.layout = first});
        return {};
    } catch (const cl::Error& error) {
        return "the plan '" + describe(first) + "' was refused: " + fft::describe(error);
    }
}

class FftChecks {
public:
    FftChecks(const char* part, const DeviceChoice& choice, const CheckListener& listener)
        : part_(part), choice_(choice), listener_(listener) {}

    void check_spectra(const Loader& loader) {
        check(loader, "spectra", error_bound(loader.transform.points()), [&](Check& own) {
            own.message = refusal_of_first_layout(*device_, loader.transform, fft::Sink::store);
            return measure_transform(*device_, loader.transform);
        });
    }

    void check_powers(const Loader& loader) {
        check(loader, "powers", 2 * error_bound(loader.transform.size), [&](Check& own) {
            own.message = refusal_of_first_layout(*device_, loader.transform, fft::Sink::power);
            return measure_power(device_, loader.transform);
        });
    }

    void check_real_round_trip(std::size_t size) {
        check({"real", {size}}, "spectra and back", 2 * error_bound(size), [&](Check& own) {
            own.message = refusal_of_first_layout(*device_, {.size = size, .real_output = true}, fft::Sink::store);
            return measure_real_round_trip(*device_, size);
        });
    }

    void check_special_uses(std::size_t size) {
        for (const Loader& arrangement : all_arrangements(size))
            check_spectra(arrangement);
        check({"a small batch", {size}}, "spectra", error_bound(size),
              [&](Check&) { return measure_transform(*device_, {size}, 3, {.frames = 3}); });
        check({"cf32, chirped", {size}}, "powers", chirp_bound,
              [&](Check&) { return measure_chirps(*device_, {size}); });
    }

    // Long enough for its slabs to run on two queues at once.
    void check_large_batch() {
        check({"a large batch", {slab_size}}, "spectra", error_bound(slab_size),
              [&](Check&) { return measure_transform(*device_, {slab_size}, 256); });
    }

private:
    void check(const Loader& loader, const char* result, double bound, const std::function<Accuracy(Check&)>& measure) {
        const Check done =
            run_check({part_, loader.name + " to " + result, loader.transform.points()}, [&](Check& own) {
                if (!device_)
                    device_ = open_opencl_device(choice_, "");
                const Accuracy accuracy = measure(own);
                own.status = accuracy.within(bound) ? Check::Status::ok : Check::Status::wrong;
                own.plans = {accuracy.layout};
                own.error = accuracy.error;
                own.bound = bound;
            });
        if (done.status == Check::Status::failed) // a fault in one kernel can leave a context useless
            device_.reset();
        listener_(done);
    }

    const char* part_;
    const DeviceChoice& choice_;
    const CheckListener& listener_;
    std::shared_ptr<fft::Device> device_;
};

} // namespace

void check_fft(const DeviceChoice& choice, std::size_t max_size, const CheckListener& listener) {
    FftChecks checks("fft", choice, listener);
    for (std::size_t size = fft::min_size; size <= max_size; size *= 2) {
        const std::vector<Loader> loaders = all_loaders(size);
        const bool every_loader = size == std::min(default_fft_size, max_size);
        for (const Loader& loader : std::span(loaders).first(every_loader ? loaders.size() : 1)) {
            checks.check_spectra(loader);
            checks.check_powers(loader);
        }
        if (every_loader)
            checks.check_special_uses(size);
        if (size == slab_size)
            checks.check_large_batch();
    }
}

void check_real_fft(const DeviceChoice& choice, std::size_t max_size, const CheckListener& listener) {
    FftChecks checks("real", choice, listener);
    for (std::size_t size = 2 * fft::min_size; size <= max_size; size *= 2) {
        checks.check_spectra({"real", {size, fft::rf32}});
        checks.check_real_round_trip(size);
    }
}

} // namespace ozma
