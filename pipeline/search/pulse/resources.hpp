#pragma once

#include "pipeline/stages/dedisperse/tables.hpp"

namespace ozma::pulse {

struct Resources {
    Parallelism readers;
    std::size_t cores = 1; ///< for the host's arithmetic
    std::size_t folding_threads = 1;

    /// Those that share one reader's chunk.
    [[nodiscard]] std::size_t chunk_threads() const { return fft::divide_up(cores, readers.threads); }
};

/// `needs` are the survey's, of which `chunk_tiles` go with each chunk. `sample_bits` is what one sample of all that is
/// read takes. Throws InputError if the job cannot fit.
Resources share_memory(const dispersed::DmPlan& plan, const dispersed::DedispersionTables& tables, MemoryNeeds needs,
                       double chunk_tiles, std::size_t sample_bits, const Backend& backend,
                       const ExecutionOptions& execution, const Observer& observer);

} // namespace ozma::pulse
