// A search that has been planned for one recording, and what it works with.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/result/result.hpp"
#include "pipeline/search/stream_plan.hpp"
#include "pipeline/storage/state.hpp"
#include "pipeline/stream/consumer.hpp"

#include <set>

namespace ozma {

/// The sums behind a result's mean spectrum and waterfall.
struct SpectrumTotals {
    struct Lane {
        std::uint64_t spectra = 0;
        std::vector<double> sums{}; ///< empty until a tile has been added; the accumulator chooses the layout
    };

    std::vector<std::uint8_t> tiles; ///< 1 for each that has been added
    std::vector<Lane> lanes;
    Waterfall waterfall;
};

/// All that a job, or a part of one, has found so far. Parts' findings add up to the whole job's, and a result follows
/// from them without the samples.
struct JobFindings {
    SpectrumTotals spectra;
    ByType own{};                          ///< each search's findings
    std::set<std::string_view> finished{}; ///< the names of the searches that have done their part
    std::vector<std::string> devices{};    ///< that have worked on them
    std::optional<std::string> fallback{}; ///< the warning, if a device failed and FFTW took over
    bool verified = true;
    double elapsed_s = 0;
    std::vector<std::string> warnings{}; ///< from reading
};

/// What a search has made of the recording when its job was split, for units to carry in place of samples.
class UnitData {
public:
    using Sink = std::function<void(std::span<std::byte>)>;

    UnitData() = default;
    UnitData(const UnitData&) = delete;
    UnitData& operator=(const UnitData&) = delete;
    virtual ~UnitData() = default;

    [[nodiscard]] virtual std::uint64_t bytes(std::size_t unit) const = 0;
    virtual void write(std::size_t unit, const Sink& sink) = 0;
};

/// Where a worker finds one unit's share of that. It is a stranger's: see require_valid().
struct PackedData {
    const File* file = nullptr;
    IndexRange bytes;
};

/// What a search's consumer works with. It is used on the driver's thread.
struct Work {
    Backend backend;
    const ExecutionOptions& execution;
    Part part;
    /// The tiles that are dealt to this part, rising. Every tile is in just one part.
    std::span<const std::uint64_t> tiles;
    JobFindings& findings;

    /// Set if the part is a unit that carries data of this search.
    std::optional<PackedData> packed{};

    /// Hears the fraction of the search's work that is done.
    std::function<void(double)> progress = [](double) {};
    std::function<bool()> is_checkpoint_due = [] { return false; };
    std::function<void()> save_checkpoint{};
    /// Calls its argument with what SearchConsumer::store_segment() wrote, if the run goes on from such a checkpoint.
    std::function<void(const std::function<void(State&)>&)> resume_segment = [](const auto&) {};

    /// For whenever the findings have grown and the work could go on from them.
    void offer_checkpoint() const {
        if (is_checkpoint_due())
            save_checkpoint();
    }
};

class SearchConsumer : public Consumer {
public:
    /// Called for each checkpoint. A search with long segments writes here what it has of the current one, which is not
    /// yet in its findings. Losing that must only cost the segment's work, since it is not read back once the search's
    /// state_version has changed.
    virtual void store_segment(State& /*state*/) {}
};

/// One search of one recording, with everything planned that does not depend on the machine. Threads may share it.
class Search {
public:
    /// What the framework must know to run it.
    struct Outline {
        bool uses_device = true;
        bool uploads_tiles = false;
        bool verified_on_device = true; ///< --verify has the host repeat all that it does there
        bool verified_on_host = false;  ///< --verify repeats its work on FFTW too, in double precision
        std::string_view way_to_less_time = "search less, with --time-range or --channels";
        /// What a checkpoint must have in common with it besides the job: its method, and what it took from the
        /// machine.
        std::string identity{};
    };

    Search() = default;
    Search(const Search&) = delete;
    Search& operator=(const Search&) = delete;
    virtual ~Search() = default;

    [[nodiscard]] virtual Outline outline() const = 0;
    /// Lines for the user about its plan.
    [[nodiscard]] virtual std::vector<std::string> notices() const { return {}; }
    [[nodiscard]] virtual std::vector<std::string> warnings() const { return {}; }
    /// The steps of forecast.hpp that the whole job leaves to the host, if that can far outweigh the reading.
    [[nodiscard]] virtual double host_steps(bool /*has_gpu*/) const { return 0; }

    // A search that works on Work::tiles needs none of these three.

    /// What a job of so many parts is cut by, such as "time".
    [[nodiscard]] virtual std::optional<std::string> cut_by(std::size_t /*parts*/) const { return std::nullopt; }
    /// The tiles that a part reads anyway, for its own work. Work::tiles are those of the first search that has an
    /// answer.
    [[nodiscard]] virtual std::optional<std::vector<std::uint64_t>> tiles_near(Part /*part*/) const {
        return std::nullopt;
    }
    /// Adds the samples that a part reads besides those tiles.
    virtual void add_extents(Part /*part*/, Extents& /*extents*/) const {}

    // A search may do the first part of its work once, when the job is split into packed units.

    enum class Packing : std::uint8_t { samples, samples_and_data, data };
    struct Packer {
        /// It reads the whole recording. What it adds to the findings goes with the first unit.
        std::unique_ptr<SearchConsumer> consumer;
        std::shared_ptr<UnitData> data; ///< complete once the consumer has ended
    };
    /// What it needs a packed unit to carry.
    [[nodiscard]] virtual Packing packing() const { return Packing::samples; }
    [[nodiscard]] virtual Packer make_packer(const Work& /*work*/, std::size_t /*units*/) const { return {}; }
    /// add_extents(), for a unit that carries its data.
    virtual void add_extents_beside_data(Part part, Extents& extents) const { add_extents(part, extents); }

    /// Puts its empty findings among the job's.
    virtual void prepare(JobFindings& findings) const = 0;
    /// Writes or reads its findings. In reading, `version` may be an earlier SearchModule::state_version.
    virtual void store(State& state, JobFindings& findings, unsigned version) const = 0;
    /// The consumer does what the findings lack of the part's work.
    [[nodiscard]] virtual std::unique_ptr<SearchConsumer> make_consumer(const Work& work) const = 0;
    /// Adds a part's findings to the whole's. Parts come in order, and may be a stranger's: see require_valid().
    virtual void merge(JobFindings& all, const JobFindings& own, Part part) const = 0;

    /// Whether merged findings hold candidates that only the samples can settle.
    [[nodiscard]] virtual bool needs_refinement(const JobFindings& /*findings*/) const { return false; }
    /// The consumer that settles them. If it fails, it leaves the findings as they were.
    [[nodiscard]] virtual std::unique_ptr<SearchConsumer> make_refiner(const Work& /*work*/) const { return nullptr; }

    /// Adds its candidates, thresholds and outcome to the result. It may use the findings up.
    virtual void conclude(JobFindings& findings, SearchResult& result, const ExecutionOptions& execution) const = 0;
};

} // namespace ozma
