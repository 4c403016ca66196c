/* Takes an image, with its real and imaginary parts apart, to its spectrum and back.
 *
 *     cc round_trip.c $(pkg-config --cflags --libs ozma-fft) -lm
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <ozma/fft.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { width = 64, height = 32, points = width * height };

static void check_opencl(cl_int status) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", status);
        exit(1);
    }
}

static void check(ozma_fft_status status) {
    if (status != OZMA_FFT_OK) {
        fprintf(stderr, "%s\n", ozma_fft_last_error());
        exit(1);
    }
}

int main(void) {
    static float image[points], zeros[points], back[points];
    for (int i = 0; i < points; ++i)
        image[i] = (float)(i % 7);

    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    cl_int status = CL_SUCCESS;
    check_opencl(clGetPlatformIDs(1, &platform, NULL));
    check_opencl(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check_opencl(status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    check_opencl(status);
    const ozma_fft_buffers parts = {clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof image, image, NULL),
                                    clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL)};

    const ozma_fft_description description = {.size = width,
                                              .rows = height,
                                              .input_format = OZMA_FFT_SPLIT,
                                              .output_format = OZMA_FFT_SPLIT,
                                              .inverse_scale = 1.0F / points};
    ozma_fft_plan* plan = NULL;
    cl_event done = NULL;
    check(ozma_fft_create(context, device, &description, &plan));
    check(ozma_fft_enqueue(plan, queue, OZMA_FFT_FORWARD, parts, parts, 0, NULL, NULL));
    check(ozma_fft_enqueue(plan, queue, OZMA_FFT_INVERSE, parts, parts, 0, NULL, &done));
    check_opencl(clEnqueueReadBuffer(queue, parts.values, CL_TRUE, 0, sizeof back, back, 1, &done, NULL));

    int changed = 0;
    for (int i = 0; i < points; ++i)
        changed += !(fabsf(back[i] - image[i]) < 1e-5F);
    printf("%d of %d points changed\n", changed, points);

    ozma_fft_destroy(plan);
    clReleaseEvent(done);
    clReleaseMemObject(parts.values);
    clReleaseMemObject(parts.imaginary);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return changed != 0;
}
