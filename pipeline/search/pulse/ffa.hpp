// The fast folding algorithm: m turns of p bins are folded at m periods from p to p + 1, in m p log2(m) additions.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ozma::pulse {

class FastFolder {
public:
    /// Returns [m][period] profiles, valid until the next call. In profile s the last turn is shifted by s bins, so its
    /// period is `period` + s / (m - 1). Integers add exactly, and their running sums are several times quicker.
    std::span<const std::int32_t> fold(std::span<const std::int32_t> series, std::size_t period);

private:
    std::vector<std::int32_t> profiles_;
    std::vector<std::int32_t> halves_;
};

/// The largest of running[j + width] - running[j], for j < count.
std::int32_t highest_sum(const std::int32_t* running, std::size_t width, std::size_t count);

} // namespace ozma::pulse
