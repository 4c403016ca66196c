/* Batched single-precision FFTs on the caller's own OpenCL context, queue and buffers.
 *
 * The forward transform is X[k] = sum of x[n] exp(-2 pi i n k / N), and the inverse has the opposite sign. Bins are in
 * natural order. Neither direction is scaled unless the description says so.
 *
 * N real numbers have the bins 0 to N / 2. With a real input format a plan goes forward to those, and with a real
 * output format it goes back from them, ignoring the imaginary parts of the first and the last.
 */
#ifndef OZMA_FFT_H
#define OZMA_FFT_H

#include <CL/cl.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using): this is C */

typedef enum ozma_fft_status {
    OZMA_FFT_OK = 0,
    OZMA_FFT_INVALID = 1,      /* an unsupported description or unsuitable arguments; nothing was enqueued */
    OZMA_FFT_DEVICE_ERROR = 2, /* an OpenCL call failed */
    OZMA_FFT_OUT_OF_MEMORY = 3 /* on the host or the device */
} ozma_fft_status;

/* How numbers are stored. Real parts come first. The output is floats. */
typedef enum ozma_fft_format {
    OZMA_FFT_INTERLEAVED = 0, /* pairs of floats */
    OZMA_FFT_SPLIT = 1,       /* floats, with the imaginary parts in a second buffer */
    OZMA_FFT_SIGNS = 2,       /* +-1 +-i: pairs of bits, four to a byte from the low bits up; 1 is +1 and 0 is -1 */
    OZMA_FFT_INT8 = 3,        /* pairs of signed bytes */
    OZMA_FFT_INT16 = 4,       /* pairs of signed 16-bit integers */
    OZMA_FFT_REAL = 8,        /* single floats */
    OZMA_FFT_REAL_INT8 = 9,   /* single signed bytes */
    OZMA_FFT_REAL_INT16 = 10  /* single signed 16-bit integers */
} ozma_fft_format;

typedef enum ozma_fft_direction { OZMA_FFT_FORWARD = -1, OZMA_FFT_INVERSE = 1 } ozma_fft_direction;

/* Start from all zeros, which stand for the defaults. Only `size` has none. */
typedef struct ozma_fft_description {
    size_t size;  /* points in a transform, or in one of its rows: a power of two from 2 to 2^24 */
    size_t rows;  /* a power of two; above 1, the transform is two-dimensional, of 2^24 points at most */
    size_t batch; /* transforms in a call; by default 1 */
    ozma_fft_format input_format;
    ozma_fft_format output_format;
    size_t input_distance; /* numbers, complex or real, from one transform's start to the next's; by default no gaps */
    size_t output_distance;
    float forward_scale; /* multiplies the output; by default 1 */
    float inverse_scale;
    int portable;       /* if not 0, use only what the device reports, and nothing of a vendor's own */
    size_t reserved[8]; /* zeros */
} ozma_fft_description;

typedef struct ozma_fft_buffers {
    cl_mem values;
    cl_mem imaginary; /* with OZMA_FFT_SPLIT; otherwise null */
} ozma_fft_buffers;

typedef struct ozma_fft_plan ozma_fft_plan;

/* NOLINTEND(modernize-use-using) */

/* Compiles the kernels, or takes them from the disk cache. The plan retains the context. On failure, *plan is null. */
ozma_fft_status ozma_fft_create(cl_context context, cl_device_id device, const ozma_fft_description* description,
                                ozma_fft_plan** plan);

/* Enqueues the batch, to start after `waits`, and returns at once. If `done` is not null, it gets an event for the
 * batch's end, which the caller releases.
 *
 * The output may be the input if both are floats, split alike, whose distances are as many bytes. Otherwise they may
 * not overlap, and the input is not changed. Any thread may call this, on any queue of the plan's context and device,
 * in or out of order. A plan's batches run one after another. When a plan first changes queues, and the batch before
 * gave no event, it waits for all that the first queue holds.
 */
ozma_fft_status ozma_fft_enqueue(ozma_fft_plan* plan, cl_command_queue queue, ozma_fft_direction direction,
                                 ozma_fft_buffers input, ozma_fft_buffers output, cl_uint wait_count,
                                 const cl_event* waits, cl_event* done);

/* How the plan cuts up the transform, for people. Valid as long as the plan. */
const char* ozma_fft_layout(const ozma_fft_plan* plan);

/* Batches that are already enqueued still finish. The plan may be null. */
void ozma_fft_destroy(ozma_fft_plan* plan);

/* One line on this thread's last failure. Valid until its next. */
const char* ozma_fft_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
