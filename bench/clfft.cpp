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

Speed time_clfft(const DeviceBatch& batch) {
    const fft::Transform& transform = batch.frames().transform;
    const std::array lengths{transform.size, transform.rows};
    cl_command_queue queue = batch.queue();
    cl_mem input = batch.input[0]();
    cl_mem output = batch.output[0]();

    clfftSetupData setup{};
    check(clfftInitSetupData(&setup));
    check(clfftSetup(&setup));
    clfftPlanHandle plan{};
    check(clfftCreateDefaultPlan(&plan, batch.queue.getInfo<CL_QUEUE_CONTEXT>()(),
                                 transform.rows > 1 ? CLFFT_2D : CLFFT_1D, lengths.data()));
    check(clfftSetResultLocation(plan, CLFFT_OUTOFPLACE));
    check(clfftSetPlanBatchSize(plan, batch.frames().count));
    check(clfftSetPlanDistance(plan, transform.points(), transform.points()));
    check(clfftBakePlan(plan, 1, &queue, nullptr, nullptr));

    Speed speed = time_launches(batch, [&] {
        check(clfftEnqueueTransform(plan, CLFFT_FORWARD, 1, &queue, 0, nullptr, nullptr, &input, &output, nullptr));
    });
    check(clfftDestroyPlan(&plan));
    check(clfftTeardown());
    return speed;
}

} // namespace ozma::bench
