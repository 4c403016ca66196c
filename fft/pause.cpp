#include "fft/pause.hpp"

#include <atomic>

namespace ozma::fft {
namespace {

std::atomic<bool>& paused_flag() {
    static std::atomic<bool> flag = false;
    return flag;
}

} // namespace

void set_paused(bool paused) {
    paused_flag() = paused;
    paused_flag().notify_all();
}

void pause_point() {
    paused_flag().wait(true);
}

} // namespace ozma::fft
