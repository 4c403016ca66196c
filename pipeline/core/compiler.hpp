#pragma once

namespace ozma {

// Marks a hot loop. It is also compiled for AVX2, and the program picks a version when it starts. Neither version
// fuses operations, so both give the same bits. The choice is made before ThreadSanitizer is ready for it.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define OZMA_VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define OZMA_VECTORIZED
#endif

/// ASan and TSan take several times the program's own memory, and reserve terabytes of addresses.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool is_sanitized = true;
#else
inline constexpr bool is_sanitized = false;
#endif

} // namespace ozma
