#pragma once

#include "pipeline/search/module.hpp"

namespace ozma::pulse {

/// SearchModule::draw for single pulses and periodic sources.
std::vector<Picture> draw(const PictureContext& context, const SearchResult& result, std::span<const std::size_t> rows);

} // namespace ozma::pulse
