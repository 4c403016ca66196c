#pragma once

#include "pipeline/input/scratch_file.hpp"
#include "pipeline/search/pulse/cascade.hpp"
#include "pipeline/search/pulse/fold_scan.hpp"

namespace ozma::pulse {

/// A pulse that repeats. The event is its first, with the mean energy of all and the shape of their sum.
struct Periodic {
    Event event;
    double period = 0; ///< in ticks
};

/// Keeps a run's series in a temporary file, and then searches them for pulses that repeat.
class Folding {
public:
    /// Keeps a reference to the plan. Throws InputError if the folder lacks room.
    Folding(const Plan& plan, const std::filesystem::path& folder, std::size_t threads);

    /// What each thread takes.
    static std::uint64_t thread_bytes(const Plan& plan);

    void add(const SeriesPiece& piece);
    /// One for each source, the best first. `progress` hears the share that is done.
    [[nodiscard]] std::vector<Periodic> search(const std::function<void(double)>& progress);
    /// Whether there were so many that it gave up on the weakest.
    [[nodiscard]] bool overflowed() const { return overflowed_; }

private:
    [[nodiscard]] std::vector<float> series_of(std::size_t trial, std::span<const Periodic> without) const;
    [[nodiscard]] Periodic refined(const Crossing& crossing, const PeriodRange& range,
                                   std::span<const Periodic> known) const;
    void drop_explained(std::vector<Crossing>& crossings, const FoldScan& scan, std::span<const Periodic> known) const;

    const Plan& plan_;
    const Octave& octave_;
    std::size_t threads_;
    ScratchFile file_; // [trial][bin]
    double shape_ = 0; // of one bin, where it is largest
    bool overflowed_ = false;
};

} // namespace ozma::pulse
