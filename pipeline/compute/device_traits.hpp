// What suits the device at hand.
#pragma once

#include "fft/device.hpp"

namespace ozma {

/// A number of work-items that fills the device's waves, which are the work-items that it runs as one. Only NVIDIA's
/// are sure to be narrower than 64.
inline std::size_t wave_items(const fft::Device& device) {
    return device.limits().ptx ? fft::crew_items : device.group_items(2 * fft::crew_items);
}

/// Waits for the queue without spinning, and with longer naps if the program is a guest.
inline void sleep_until_idle(const fft::Queue& queue) {
    if (queue.device()->is_guest())
        queue.wait_idle();
    else
        fft::sleep_until_done(queue);
}

} // namespace ozma
