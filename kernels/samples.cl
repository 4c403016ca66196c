// Turns stored samples into floats. The host defines the format as in fft/sample_format.hpp:
//   BITS, COMPLEX, SIGNED, HIGH_BITS_FIRST, ZERO, SCALE, and LEVEL_0 to LEVEL_3 for two bits
// and what comes with the samples:
//   WINDOWED      1 if each frame is multiplied by `window`
//   LISTED        1 if `frame_list` says which frames to transform
//   CHIRP_FRAMES  0, or the frames in `samples`; `frame_list` then has chirps, each to be applied to all those frames
//   LISTED_CHIRPS 1 if `frame_list` has frames, each with a chirp that starts with it
//   PLANAR        1 if the streams' frames follow each other whole, as an earlier pass leaves them
//   APART         1 if the samples are floats whose imaginary parts are in a buffer of their own
//   PAIRED        1 if two real samples make a point, as in untangle.cl; COMPLEX then says that they lie side by side
//   TANGLED       1 if the samples are the SIZE + 1 bins of a real signal; `window` then has untangle.cl's table
//   DISTANCE      samples from the start of one frame to the next

#if BITS == 32
typedef float Stored;
typedef float2 StoredPair;
#elif BITS == 16 && SIGNED
typedef short Stored;
typedef short2 StoredPair;
#elif BITS == 16
typedef ushort Stored;
typedef ushort2 StoredPair;
#elif BITS == 8 && SIGNED
typedef char Stored;
typedef char2 StoredPair;
#else
typedef uchar Stored;
typedef uchar2 StoredPair;
#endif

#define CHIRPED (CHIRP_FRAMES || LISTED_CHIRPS)

#if CHIRP_FRAMES
typedef Chirp ListEntry;
#elif LISTED_CHIRPS
typedef struct {
    Chirp chirp;
    ulong frame;
} ListEntry;
#else
typedef uint ListEntry;
#endif

// The arguments that every transform kernel starts with.
#define INPUT_PARAMETERS                                                                                               \
    global const Stored *samples, global const float *imaginary_samples, global const ListEntry *frame_list,           \
        global const float *window, uint first_frame, float input_sign
#define INPUT_ARGUMENTS samples, imaginary_samples, frame_list, window, first_frame, input_sign

#define SAMPLE_STEP (PLANAR ? 1 : STREAMS)

// One frame of one stream.
typedef struct {
    global const Stored* samples;
    global const float* imaginary_samples;
    global const float* window;
    size_t first; // index of its first sample
    float sign;   // -1 conjugates the samples
#if CHIRPED
    Chirp chirp;
    ulong time; // of its first sample
#endif
} Frame;

INLINE Frame open_frame(INPUT_PARAMETERS, uint index, uint stream) {
#if CHIRP_FRAMES
    const size_t number = (first_frame + index) % CHIRP_FRAMES;
#elif LISTED_CHIRPS
    const size_t number = frame_list[first_frame + index].frame;
#else
    const size_t number = LISTED ? frame_list[first_frame + index] : first_frame + index;
#endif
    const size_t first = number * DISTANCE + (size_t)stream * (PLANAR ? SIZE : 1);
    Frame frame = {samples, imaginary_samples, window, first, input_sign};
#if CHIRP_FRAMES
    frame.chirp = frame_list[(first_frame + index) / CHIRP_FRAMES];
    frame.time = (ulong)number * (DISTANCE / STREAMS);
#elif LISTED_CHIRPS
    frame.chirp = frame_list[first_frame + index].chirp;
    frame.time = 0;
#endif
    return frame;
}

#if BITS >= 8

INLINE float2 decode(Frame frame, size_t index) {
#if APART
    return (float2)(frame.samples[index], frame.imaginary_samples[index]);
#elif COMPLEX && BITS == 32 && PARKED && !CHIRPED && !TANGLED
    return (load_once((global const float2*)frame.samples + index) - ZERO) * SCALE;
#elif COMPLEX
    return (convert_float2(((global const StoredPair*)frame.samples)[index]) - ZERO) * SCALE;
#else
    return (float2)((convert_float(frame.samples[index]) - ZERO) * SCALE, 0.0f);
#endif
}

#else

// The value of the field that starts `bit` bits into a byte.
INLINE float field_value(uint byte, uint bit) {
    const uint code = (byte >> (HIGH_BITS_FIRST ? 8 - BITS - bit : bit)) & ((1u << BITS) - 1);
#if BITS == 2
    return code & 2 ? (code & 1 ? LEVEL_3 : LEVEL_2) : (code & 1 ? LEVEL_1 : LEVEL_0);
#else
    const int sign_bit = SIGNED ? 1 << (BITS - 1) : 0;
    return ((float)(((int)code ^ sign_bit) - sign_bit) - ZERO) * SCALE;
#endif
}

INLINE float2 decode(Frame frame, size_t index) {
    const uint sample_bits = COMPLEX ? 2 * BITS : BITS;
    const uint byte = frame.samples[index / (8 / sample_bits)];
    const uint bit = (uint)index % (8 / sample_bits) * sample_bits;
    return (float2)(field_value(byte, bit), COMPLEX ? field_value(byte, bit + BITS) : 0.0f);
}

#endif

// Point `varying + fixed` of a frame, windowed and chirped.
INLINE float2 sample_at(Frame frame, uint varying, const uint fixed) {
    const uint step = PAIRED && !COMPLEX ? 2 * SAMPLE_STEP : SAMPLE_STEP;
    const size_t index = frame.first + (size_t)varying * step + (size_t)fixed * step;
    float2 x = decode(frame, index);
#if PAIRED && !COMPLEX
    x.y = decode(frame, index + SAMPLE_STEP).x;
#elif TANGLED
    x = tangled(x, decode(frame, frame.first + (SIZE - fixed) - varying), (global const float2*)frame.window,
                varying + fixed);
#endif
#if WINDOWED && PAIRED
    x *= ((global const float2*)frame.window + varying)[fixed];
#elif WINDOWED
    x *= (frame.window + varying)[fixed];
#endif
#if CHIRPED
    x = product(x, chirp_factor(frame.chirp, frame.time + varying, fixed / CHIRP_STEP));
#endif
    return (float2)(x.x, x.y * frame.sign);
}
