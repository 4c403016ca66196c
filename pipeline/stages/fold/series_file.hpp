// Searches for periods need whole series, and dedispersion makes them a stretch at a time. They wait in a temporary
// file.
#pragma once

#include "pipeline/core/thread_team.hpp"
#include "pipeline/input/scratch_file.hpp"
#include "pipeline/stages/dedisperse/downsampling_chain.hpp"

namespace ozma::dispersed {

/// These take, or fill in, the next bytes of a file.
using ByteSink = std::function<void(std::span<std::byte>)>;
using ByteSource = std::function<void(std::span<std::byte>)>;

/// The series of some of one octave's trials, scaled so that noise has the variance 1. Threads may read and write
/// different ones at once.
class SeriesFile {
public:
    /// The bytes of a value. Halves add nothing to the noise, but are too coarse to subtract a bright source from.
    enum class Precision : std::uint8_t { half = 2, single = 4 };

    /// `trials` rise. Keeps a reference to the plan. Throws InputError if the folder lacks room.
    SeriesFile(const DmPlan& plan, std::size_t octave, std::vector<std::size_t> trials, Precision precision,
               const std::filesystem::path& folder);

    /// Throws InputError unless the folder has room for all series that are kept for this work.
    static void check_room(const DmPlan& plan, const WorkRange& work, const std::filesystem::path& folder);

    /// Passes over the trials, and the octaves, that are not its own.
    void add(const SeriesPiece& piece, ThreadTeam& team);
    /// The largest gamma shape that a bin has.
    [[nodiscard]] double gamma_shape() const { return gamma_shape_; }
    /// These take the bins of a series from `first` on.
    void read(std::size_t trial, std::span<float> values, std::size_t first = 0) const;
    void write(std::size_t trial, std::span<const float> values, std::size_t first = 0) const;
    /// Leaves out series that were unpacked, since those can be unpacked again.
    void store(State& state);

    /// In a unit, a series is its gamma shape as a double, and then its values.
    static std::uint64_t packed_bytes(const Octave& octave, Precision precision);
    void pack(std::size_t trial, const ByteSink& sink) const;
    /// Throws InputError for values that no series has.
    void unpack(std::size_t trial, const ByteSource& source);

private:
    [[nodiscard]] std::size_t row_of(std::size_t trial) const;
    [[nodiscard]] std::uint64_t place_of(std::size_t row, std::size_t bin) const;
    /// `halves` is room to work in.
    void write_at(std::uint64_t place, std::span<const float> values, std::vector<std::uint16_t>& halves) const;

    const DmPlan& plan_;
    std::size_t index_; // of the octave
    const Octave& octave_;
    std::vector<std::size_t> trials_; // [row]
    Precision precision_;
    ScratchFile file_;     // [stretch][row][Octave::length]
    std::size_t bins_ = 0; // how many of each series have been added
    double gamma_shape_ = 0;
    bool is_unpacked_ = false;
};

} // namespace ozma::dispersed
