#pragma once

#include "pipeline/stages/track_sum/device_cells.hpp"
#include "pipeline/stages/track_sum/row_maker.hpp"

namespace ozma::drift {

/// Makes the cells of a window on a device, from voltages or from stored spectra.
class DeviceRows {
public:
    DeviceRows() = default;
    DeviceRows(const DeviceRows&) = delete;
    DeviceRows& operator=(const DeviceRows&) = delete;
    virtual ~DeviceRows() = default;

    /// As PowerWindow::make_filler.
    virtual PowerWindow::Filler make_filler() = 0;
};

/// The work-items that fill one ramp of the level in stored spectra.
inline constexpr std::size_t ramp_items = 32;

std::unique_ptr<DeviceRows> make_stored_rows(DeviceCells& cells);
std::unique_ptr<DeviceRows> make_voltage_rows(DeviceCells& cells);
/// The memory that the rows of voltages take on a device that shares the host's.
std::uint64_t voltage_rows_bytes(const TrackPlan& plan);

} // namespace ozma::drift
