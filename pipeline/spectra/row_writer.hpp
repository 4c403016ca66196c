#pragma once

#include "pipeline/output/filterbank_file.hpp"
#include "pipeline/spectra/device_sums.hpp"
#include "pipeline/spectra/product.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"
#include "pipeline/stream/tiling.hpp"

#include <future>

namespace ozma {

/// Sums for some neighbouring subbands of one row, which other tiles add to.
struct RowPart {
    std::uint64_t row = 0;
    std::uint64_t first_column = 0;
    std::vector<float> sums;            ///< [column]; empty while all are on the device
    std::vector<std::uint64_t> spectra; ///< [subband], in the columns' order
    /// More sums, [stream][bin], that are still on the device, each with its lane.
    std::vector<std::pair<std::size_t, DeviceSums::Row>> on_device{};
};

/// Sums one product's spectra into rows, and writes them. A row that lost some spectra is scaled up to make up for
/// them; one that lost all is zero.
class RowWriter {
public:
    /// Keeps references to all three. `subbands` are the product's.
    RowWriter(const Product& product, std::span<const std::size_t> subbands, FilterbankFile& file)
        : product_(product), subbands_(subbands), file_(file) {}

    /// Writes the rows that lie wholly in a tile of `spectra` spectra, and returns the parts of the others.
    /// Threads may call it at once, each with its own spectra stage. If all rows are longer than a tile, they may be
    /// added up in `device_sums`.
    [[nodiscard]] std::vector<RowPart> write_tile(SpectraStage& stage, const SpectraSpec& spec,
                                                  const std::vector<LoadedLane>& lanes, std::size_t spectra,
                                                  DeviceSums* device_sums) const;

    /// Parts must come in order of time, for one set of columns after another.
    void add(RowPart part);
    void finish();

private:
    struct TileRows;

    /// Which of the product's subbands lie in these lanes.
    [[nodiscard]] IndexRange indices_in(IndexRange lanes) const;
    /// Calls `visit` with each of the lane's subbands in the product, and its place among those from `first_column` on.
    template <typename Visit>
    void for_each_subband(std::size_t lane, std::uint64_t first_column, Visit visit) const;
    /// Adds a lane's powers, [stream][bin], to the sums of the columns from `first_column` on.
    void place(std::size_t lane, std::span<const float> powers, std::uint64_t first_column,
               std::span<float> sums) const;
    [[nodiscard]] std::vector<RowPart> keep_on_device(SpectraStage& stage, const std::vector<LoadedLane>& lanes,
                                                      const TileRows& rows, DeviceSums& sums) const;
    void fetch_from_device(RowPart& part) const;
    void integrate(SpectraStage& stage, const SpectraSpec& spec, const LoadedLane& lane, TileRows& rows) const;
    void close_row();

    const Product& product_;
    std::span<const std::size_t> subbands_;
    FilterbankFile& file_;
    std::optional<RowPart> open_;
    std::size_t open_parts_ = 0;
    std::vector<double> carried_; // what the open row has summed of its earlier parts, if it has many
    std::future<void> writing_;
};

} // namespace ozma
