// Candidates' pictures, as results.h5 keeps them.
#pragma once

#include "pipeline/output/results_reader.hpp"
#include "pipeline/result/picture.hpp"

namespace H5 {
class Group;
}

namespace ozma {

void add_panel(H5::Group& group, const std::string& name, const Panel& panel);
Panel read_panel(const ResultsReader& file, const std::string& path);

void add_pictures(H5::Group& root, std::span<const Picture> pictures);

/// How many pictures the file holds.
std::size_t stored_pictures(const ResultsReader& file);
/// The picture of the candidate in this row, if the file holds one.
std::optional<Picture> stored_picture(const ResultsReader& file, std::size_t row);

} // namespace ozma
