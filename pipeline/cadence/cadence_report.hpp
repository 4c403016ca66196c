#pragma once

#include "pipeline/cadence/cadence.hpp"
#include "pipeline/result/picture.hpp"

#include <functional>

namespace ozma {

/// Pictures of tracks in one scan's recording, each with its track's index. Any may be missing.
using PictureTracks = std::function<std::vector<Picture>(const Scan&, std::span<const Candidate> tracks)>;

/// A page that shows the best events in all scans, side by side. Where there is no picture from a recording, it makes
/// do with the result's overview. Throws InputError.
std::string cadence_report(std::span<const Scan> scans, const Events& events, std::size_t pictures,
                           const PictureTracks& picture_tracks);

} // namespace ozma
