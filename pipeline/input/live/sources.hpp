// Each of these waits until the source has shown what its samples are. It returns null if it is stopped first, and
// throws InputError.
#pragma once

#include "pipeline/input/live/reception.hpp"

namespace ozma {

/// Standard input, a named pipe or a file.
std::unique_ptr<LiveSource> open_pipe_source(const SourceRequest& request);
std::unique_ptr<LiveSource> open_udp_source(const SourceRequest& request);
std::unique_ptr<LiveSource> open_soapy_source(const SourceRequest& request, const RadioSettings& radio);

} // namespace ozma
