#include "pipeline/pictures/context.hpp"

namespace ozma::pictures {
namespace {

constexpr double seconds_of_work = 2e9; // takes a few seconds

} // namespace

Budget::Budget(const PictureContext& context, const Axes& axes, double passes)
    : context_(context), work_(context.is_exhaustive ? std::numeric_limits<double>::infinity()
                                                     : std::max(seconds_of_work, passes * to_double(axes.samples()))) {}

bool Budget::allows(Kind kind, const Effort& effort) {
    if (effort.thread_bytes > 2 * context_.memory_bytes() || (!made_.insert(kind).second && effort.work > work_))
        return false;
    work_ -= std::min(work_, effort.work);
    const double before = spent_;
    spent_ += effort.work / to_double(context_.parallelism(effort.thread_bytes).threads);
    if (before <= seconds_of_work && spent_ > seconds_of_work)
        context_.observer.notice("reading the recording again for the pictures; --pictures 0 would skip that");
    return true;
}

} // namespace ozma::pictures
