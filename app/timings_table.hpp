#pragma once

#include "config/job.hpp"

#include <functional>

namespace ozma {

/// Does `work`, and then prints where its time went if the job asks for that.
void with_timings(const JobSettings& job, const std::function<void()>& work);

} // namespace ozma
