#pragma once

namespace ozma::fft {

/// While the process is paused, each thread waits at its next pause_point(). A guest's launches have one.
void set_paused(bool paused);
void pause_point();

} // namespace ozma::fft
