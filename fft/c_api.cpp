// Implements ozma/fft.h. No exception leaves this file.
#include "fft/plan.hpp"

#include <ozma/fft.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace ozma::fft {
namespace {

constexpr std::size_t max_batch = (std::size_t{1} << 31) - 1;

thread_local std::string last_error;

void require(bool condition, const char* otherwise) {
    if (!condition)
        throw std::invalid_argument(otherwise);
}

SampleFormat sample_format(ozma_fft_format format) {
    switch (format) {
    case OZMA_FFT_INTERLEAVED:
    case OZMA_FFT_SPLIT:
        return cf32;
    case OZMA_FFT_SIGNS:
        return cs1;
    case OZMA_FFT_INT8:
        return cs8;
    case OZMA_FFT_INT16:
        return cs16;
    case OZMA_FFT_REAL:
        return rf32;
    case OZMA_FFT_REAL_INT8:
        return {.bits = 8, .complex = false, .is_signed = true};
    case OZMA_FFT_REAL_INT16:
        return {.bits = 16, .complex = false, .is_signed = true};
    }
    throw std::invalid_argument("a format is none of ozma_fft_format");
}

Transform transform_of(const ozma_fft_description& description) {
    require(std::ranges::all_of(description.reserved, std::logical_not{}),
            "the description's reserved fields are not zero; start from all zeros");
    require(sample_format(description.output_format).bits == 32,
            "the output must be floats, interleaved, split or real");
    require(description.batch <= max_batch, "a batch must have fewer than 2^31 transforms");
    require(std::isfinite(description.forward_scale) && std::isfinite(description.inverse_scale),
            "a scale is not finite");
    Transform transform{.size = description.size,
                        .format = sample_format(description.input_format),
                        .rows = std::max<std::size_t>(description.rows, 1),
                        .input = {description.input_distance, description.input_format == OZMA_FFT_SPLIT},
                        .output = {description.output_distance, description.output_format == OZMA_FFT_SPLIT},
                        .real_output = description.output_format == OZMA_FFT_REAL};
    check(transform);
    return transform;
}

Plan make_plan(cl_context context, cl_device_id id, const ozma_fft_description& description) {
    const Transform transform = transform_of(description);
    Device device(cl::Context(context, true), cl::Device(id, true),
                  {.tuning = description.portable != 0 ? Tuning::portable : Tuning::best});
    return {device, transform, {.frames = std::max<std::size_t>(description.batch, 1)}};
}

// Keeps a plan's batches in order, on whatever queues they come.
class BatchOrder {
public:
    BatchOrder(cl_context context, cl_device_id device) : context_(context), device_(device) {}

    template <typename Enqueue>
    void add(cl_command_queue queue, std::span<const cl_event> waits, cl_event* done, Enqueue enqueue) {
        const std::lock_guard lock(mutex_);
        if (queue != queue_())
            change_to(cl::CommandQueue(queue, true));
        std::vector<cl::Event> events;
        for (cl_event event : waits)
            events.emplace_back(event, true);
        // A batch that has failed would make all that wait for it fail too.
        if (!queue_follows_last_ && last_() != nullptr && last_.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() > 0)
            events.push_back(last_);

        const bool linked = out_of_order_ || several_queues_ || done != nullptr;
        Sequence sequence(queue_, std::move(events), linked);
        enqueue(sequence);
        last_ = linked ? sequence.last_event() : cl::Event();
        queue_follows_last_ = !out_of_order_;
        if (done != nullptr) {
            *done = last_();
            clRetainEvent(*done);
        }
    }

private:
    void change_to(const cl::CommandQueue& queue) {
        require(queue.getInfo<CL_QUEUE_CONTEXT>()() == context_ && queue.getInfo<CL_QUEUE_DEVICE>()() == device_,
                "the queue is not of the plan's context and device");
        if (queue_() != nullptr) {
            // A marker also waits for the caller's later commands, so it replaces an event only at the first change of
            // queue.
            if (queue_follows_last_ && last_() == nullptr)
                queue_.enqueueMarkerWithWaitList(nullptr, &last_);
            queue_.flush(); // or a wait on another queue might never end
            several_queues_ = true;
        }
        queue_follows_last_ = false;
        out_of_order_ = (queue.getInfo<CL_QUEUE_PROPERTIES>() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0;
        queue_ = queue;
    }

    cl_context context_;
    cl_device_id device_;
    std::mutex mutex_;
    cl::CommandQueue queue_; // of the last call
    bool out_of_order_ = false;
    bool several_queues_ = false;
    cl::Event last_;                  // the last batch's end, if it has an event
    bool queue_follows_last_ = false; // queue_ is in order, and has the last batch
};

ozma_fft_status fail(ozma_fft_status status, const std::string& message) {
    last_error = message;
    return status;
}

template <typename Work>
ozma_fft_status guarded(Work work) noexcept {
    try {
        work();
        return OZMA_FFT_OK;
    } catch (const std::invalid_argument& error) {
        return fail(OZMA_FFT_INVALID, error.what());
    } catch (const cl::Error& error) {
        return fail(is_out_of_memory(error) ? OZMA_FFT_OUT_OF_MEMORY : OZMA_FFT_DEVICE_ERROR, describe(error));
    } catch (const std::bad_alloc&) {
        return fail(OZMA_FFT_OUT_OF_MEMORY, "out of memory");
    } catch (const std::exception& error) {
        return fail(OZMA_FFT_DEVICE_ERROR, error.what());
    }
}

} // namespace
} // namespace ozma::fft

using namespace ozma::fft;

struct ozma_fft_plan {
    ozma_fft_description description;
    Plan plan;
    BatchOrder batches;
    std::string layout = describe(plan.layout());
};

ozma_fft_status ozma_fft_create(cl_context context, cl_device_id device, const ozma_fft_description* description,
                                ozma_fft_plan** plan) {
    return guarded([&] {
        require(plan != nullptr, "there is nowhere to put the plan");
        *plan = nullptr;
        require(context != nullptr && device != nullptr && description != nullptr,
                "the context, the device or the description is null");
        *plan = new ozma_fft_plan{*description, make_plan(context, device, *description), {context, device}};
    });
}

ozma_fft_status ozma_fft_enqueue(ozma_fft_plan* plan, cl_command_queue queue, ozma_fft_direction direction,
                                 ozma_fft_buffers input, ozma_fft_buffers output, cl_uint wait_count,
                                 const cl_event* waits, cl_event* done) {
    return guarded([&] {
        require(plan != nullptr && queue != nullptr, "the plan or the queue is null");
        require(direction == OZMA_FFT_FORWARD || direction == OZMA_FFT_INVERSE,
                "the direction is neither forward nor inverse");
        require(wait_count == 0 || waits != nullptr, "the list of events is null");
        const bool forward = direction == OZMA_FFT_FORWARD;
        const float scale = forward ? plan->description.forward_scale : plan->description.inverse_scale;
        const Batch batch{{input.values, input.imaginary},
                          {output.values, output.imaginary},
                          std::max<std::size_t>(plan->description.batch, 1),
                          forward ? Direction::forward : Direction::inverse,
                          scale == 0 ? 1 : scale};
        plan->batches.add(queue, {waits, wait_count}, done,
                          [&](Sequence& sequence) { plan->plan.enqueue(sequence, batch); });
    });
}

const char* ozma_fft_layout(const ozma_fft_plan* plan) {
    return plan != nullptr ? plan->layout.c_str() : "";
}

void ozma_fft_destroy(ozma_fft_plan* plan) {
    delete plan;
}

const char* ozma_fft_last_error() {
    return last_error.c_str();
}
