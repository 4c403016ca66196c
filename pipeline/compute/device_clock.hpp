#pragma once

#include "fft/queue.hpp"

namespace ozma {

/// Enters each command's time on the device in the timings, under the stage that queued it. The last commands are
/// entered when the device closes. Null unless timings are on.
fft::CommandWatcher make_device_clock();

} // namespace ozma
