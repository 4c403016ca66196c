#pragma once

#include "pipeline/backend/checked_backend.hpp"
#include "pipeline/search/drift/plane.hpp"

namespace ozma::drift {

/// Has the host repeat a device's work: all of it, or the first and then a sample of each kind. Throws MismatchError.
std::unique_ptr<Plane> with_checks(std::unique_ptr<Plane> plane, const Plan& plan, Checks checks, std::size_t threads);

/// What that takes, beside a RowMaker for each thread that checks.
std::uint64_t check_bytes(const Plan& plan, Checks checks);

} // namespace ozma::drift
