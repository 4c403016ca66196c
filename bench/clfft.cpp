#include "bench/peer.hpp"

#include <clFFT.h>

#include <stdexcept>

namespace ozma::bench {
namespace {

void check(clfftStatus status) {
    if (status != CLFFT_SUCCESS)
        throw std::runtime_error("clFFT gave error " + std::to_string(status));
}

} // namespace

Speed time_clfft(fft::Device& device, std::size_t size, std::size_t frames) {
    DeviceBatch batch(device, {size}, frames);
    clfftSetupData setup{};
    check(clfftInitSetupData(&setup));
    check(clfftSetup(&setup));
    clfftPlanHandle plan{};
    check(clfftCreateDefaultPlan(&plan, device.context()(), CLFFT_1D, &size));
    check(clfftSetResultLocation(plan, CLFFT_OUTOFPLACE));
    check(clfftSetPlanBatchSize(plan, frames));
    check(clfftSetPlanDistance(plan, size, size));
    check(clfftBakePlan(plan, 1, &batch.queue(), nullptr, nullptr));

    Speed speed = batch.time([&] {
        check(clfftEnqueueTransform(plan, CLFFT_FORWARD, 1, &batch.queue(), 0, nullptr, nullptr, &batch.input(),
                                    &batch.output(), nullptr));
    });
    check(clfftDestroyPlan(&plan));
    check(clfftTeardown());
    return speed;
}

} // namespace ozma::bench
