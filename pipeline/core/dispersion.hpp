// Dispersion by a cold plasma. A DM is in pc/cm^3.
#pragma once

namespace ozma {

inline constexpr double dispersion_s_hz2 = 4.148808e15;
inline constexpr double light_m_s = 299792458;

/// How much later than at an infinite frequency a pulse of DM 1 arrives.
constexpr double delay_s(double hz) {
    return dispersion_s_hz2 / (hz * hz);
}

/// The phase that DM 1 adds at a sky frequency, for a pulse whose time is that at `reference_hz`. A lower sideband
/// records it with the opposite sign.
constexpr double dispersion_turns(double hz, double reference_hz) {
    return delay_s(reference_hz) * (hz - reference_hz) * (hz - reference_hz) / hz;
}

} // namespace ozma
