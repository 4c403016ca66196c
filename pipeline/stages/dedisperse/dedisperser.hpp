// The arithmetic of dedispersion, which the host or a device does. A DownsamplingChain decides what to call, and
// tables.hpp describes the arena that the calls work in.
#pragma once

#include "pipeline/stages/dedisperse/tables.hpp"
#include "pipeline/stages/dm_plan/chunk.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"

namespace ozma::dispersed {

/// The best boxcar that crossed in one cell, at one coherent DM. kernels/pulse/fine_trials.cl has the same layout.
struct Hit {
    std::uint32_t task = 0;  ///< [coherent DM][frame]
    std::uint32_t start = 0; ///< from the frame's first kept sample
    std::uint32_t trial = 0;
    std::uint32_t boxcar = 0;
    float sum = 0;
};

/// What a chunk's fine trials yield.
struct FineResult {
    std::vector<Hit> hits;     ///< by task and start
    std::vector<float> probes; ///< [task][block]: the power of the block's middle sample, summed over the trials
};

/// Puts `count` bins into each of an octave's rows, at `to` in the row's fresh part. The first octave copies them from
/// the intake and adds `offsets`. Each later octave sums pairs of the previous octave's bins.
struct Move {
    std::size_t octave = 0;
    std::size_t from = 0;
    std::size_t to = 0;
    std::size_t count = 0;
    bool ended = false;           ///< the run is over, so the rows are padded with `offsets`
    std::vector<float> offsets{}; ///< [channel]
};

/// A series' score in a stretch is its largest `scales[w - 1]` times the excess of a boxcar of w bins over the mean of
/// the block that it starts in.
struct BoxcarScales {
    std::size_t bins = 0;  ///< boxcars start in this many bins
    std::size_t block = 0; ///< bins in a block; the last block also takes the remainder, and there are at most 128
    std::vector<float> scales;
};

class Dedisperser {
public:
    Dedisperser() = default;
    Dedisperser(const Dedisperser&) = delete;
    Dedisperser& operator=(const Dedisperser&) = delete;
    virtual ~Dedisperser() = default;

    /// Fills the intake. For voltages that takes the coherent filters, and their fine trials are searched on the way.
    virtual FineResult take(const Chunk& chunk) = 0;
    virtual void move(const Move& move) = 0;
    /// Says that the octave is full, and that search() will be called with these scalings before the octave slides. A
    /// device may begin now.
    virtual void expect_search(std::size_t /*octave*/, std::span<const BoxcarScales> /*scalings*/) {}
    /// Dedisperses a batch of trials, and returns their scores as [series][stretch]. Each stretch has a scaling.
    virtual std::vector<float> search(std::size_t octave, const TrialBatch& batch,
                                      std::span<const BoxcarScales> scalings) = 0;
    /// Shifts an octave's rows back by its fresh bins, to make room for new bins.
    virtual void slide(std::size_t octave) = 0;
    /// Returns these parts of the arena, joined. From a search() to the next slide(), they must be of that octave.
    virtual std::vector<float> read(std::span<const IndexRange> parts) = 0;
    /// As read(), for one large part and without a copy. The values last until the next call that changes the arena,
    /// or until the next view.
    virtual std::span<const float> view(IndexRange part) = 0;
    virtual void write(std::size_t first, std::span<const float> values) = 0;
};

/// These keep references to the plan and the tables.
std::unique_ptr<Dedisperser> make_host_dedisperser(const DmPlan& plan, const DedispersionTables& tables,
                                                   std::size_t threads);
std::unique_ptr<Dedisperser> make_device_dedisperser(fft::Device& device, const DmPlan& plan,
                                                     const DedispersionTables& tables, std::size_t threads);

} // namespace ozma::dispersed
