// The few operations that NVIDIA's assembly language does better, each beside its plain form. The host defines:
//   PTX      1 to use the assembly language
//   HAS_FMA  1 if fma() is one instruction

#define INLINE static inline __attribute__((always_inline))

#define CREW_ITEMS 32 // neighbouring work-items that such a device runs as one

// Devices without a fused instruction emulate fma() very slowly; they contract a plain expression as they can.
INLINE float multiply_add(float a, float b, float c) {
#if HAS_FMA
    return fma(a, b, c);
#else
    return a * b + c;
#endif
}

// 1 / x for an x of ordinary size, to about a float's precision.
INLINE float quick_inverse(float x) {
#if PTX
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return 1.0f / x;
#endif
}

// (bits & mask) | others, in one instruction even if both are constants.
INLINE uint mask_and_set(uint bits, const uint mask, const uint others) {
#if PTX
    asm("lop3.b32 %0, %0, %1, %2, 0xEA;" : "+r"(bits) : "r"(mask), "r"(others));
    return bits;
#else
    return (bits & mask) | others;
#endif
}

// Passing the number round the crew shows the compiler that all have the same. What it selects from a constant table
// then takes no work-item's registers.
INLINE uint crew_number(void) {
    uint crew = get_local_id(0) / CREW_ITEMS;
#if PTX
    asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, 0xFFFFFFFF;" : "+r"(crew));
#endif
    return crew;
}

// A barrier for local memory that only this crew uses. Every work-item of the group must call it.
INLINE void crew_barrier(void) {
#if PTX
    asm volatile("bar.warp.sync 0xFFFFFFFF;" ::: "memory");
#else
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// Ends a kernel that may return early. Without it, PoCL 3 can send every work-item down the first one's last branch.
INLINE void end_together(void) {
#if !PTX
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// Keeps AMD's compiler from starting later loads before this point, which would take every register that there is.
INLINE void finish_first(void) {
#if defined(__AMDGCN__) && __clang_major__ >= 15
    __builtin_amdgcn_sched_barrier(0);
#endif
}

// For data that are used once, and should not displace others from the caches.
INLINE float2 load_once(global const float2* from) {
#if PTX
    float x, y;
    asm volatile("ld.global.L1::no_allocate.L2::256B.v2.f32 {%0, %1}, [%2];" : "=f"(x), "=f"(y) : "l"(from));
    return (float2)(x, y);
#else
    return *from;
#endif
}

INLINE void store_once(global float4* to, float4 v) {
#if PTX
    asm volatile("st.global.cs.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(to), "f"(v.x), "f"(v.y), "f"(v.z), "f"(v.w)
                 : "memory");
#else
    *to = v;
#endif
}

// Work-groups that each fill a multiprocessor and start together stay together: all load, then all compute while the
// memory idles. Spreading the first ones' starts over `cycles` puts them out of step for the whole launch.
INLINE void stagger_start(const uint cycles) {
#if PTX
    uint units, start, now;
    asm("mov.u32 %0, %%nsmid;" : "=r"(units));
    if (get_group_id(0) < units && get_num_groups(0) >= 3 * units) {
        const uint delay = (uint)get_group_id(0) * 829 % units * (cycles / units); // a prime: neighbours far apart
        asm volatile("mov.u32 %0, %%clock;" : "=r"(start));
        do
            asm volatile("mov.u32 %0, %%clock;" : "=r"(now));
        while (now - start < delay);
    }
#endif
}

// Adds one to a counter. A work-group that sees the new count also sees what this one wrote before its last barrier.
INLINE void announce(volatile global uint* counter) {
#if PTX
    asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
#else
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_inc(counter);
#endif
}

INLINE uint announced(volatile global uint* counter) {
#if PTX
    uint count;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
    return count;
#else
    return atomic_add(counter, 0);
#endif
}
