#include "pipeline/output/stored_pictures.hpp"

#include "pipeline/output/hdf5_values.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

void add_scale(H5::DataSet& values, const std::string& axis, const Scale& scale) {
    set_attribute(values, axis + "_label", scale.label);
    set_attribute(values, axis + "_unit", scale.unit);
    set_attribute(values, axis + "_first", scale.first);
    set_attribute(values, axis + "_step", scale.step);
}

Scale read_scale(const ResultsReader& file, const std::string& values, const std::string& axis, std::size_t cells) {
    Scale scale{file.text(values, axis + "_label"), file.text(values, axis + "_unit"),
                file.number(values, axis + "_first"), file.number(values, axis + "_step"), cells};
    ResultsReader::require(scale.step > 0 && std::isfinite(scale.end()));
    return scale;
}

} // namespace

void add_panel(H5::Group& group, const std::string& name, const Panel& panel) {
    H5::DataSet values =
        add_dataset(group, name, panel.values,
                    panel.y ? std::vector<hsize_t>{panel.y->cells, panel.x.cells} : std::vector<hsize_t>{});
    set_attribute(values, "title", panel.title);
    set_attribute(values, "quantity", panel.quantity);
    add_scale(values, "x", panel.x);
    if (panel.y)
        add_scale(values, "y", *panel.y);
    std::vector<double> guide;
    for (const Point& point : panel.guide)
        guide.insert(guide.end(), {point.x, point.y});
    if (!guide.empty())
        add_dataset(group, name + "_guide", guide, {panel.guide.size(), 2});
}

Panel read_panel(const ResultsReader& file, const std::string& path) {
    const bool is_image = file.has(path, "y_step");
    const std::vector<std::size_t> shape = file.shape(path, is_image ? 2 : 1);
    Panel panel{file.text(path, "title"), read_scale(file, path, "x", shape.back()),
                is_image ? std::optional(read_scale(file, path, "y", shape.front())) : std::nullopt,
                file.text(path, "quantity"), file.values<float>(path)};
    if (file.has(path + "_guide")) {
        const std::vector<double> guide = file.values<double>(path + "_guide");
        for (std::size_t i = 0; i + 1 < guide.size(); i += 2)
            panel.guide.push_back({guide[i], guide[i + 1]});
    }
    return panel;
}

void add_pictures(H5::Group& root, std::span<const Picture> pictures) {
    H5::Group all = root.createGroup("pictures");
    set_attribute(all, "count", pictures.size());
    for (const Picture& picture : pictures) {
        H5::Group group = all.createGroup(std::to_string(picture.candidate));
        set_attribute(group, "caption", picture.caption);
        for (std::size_t index = 0; index < picture.panels.size(); ++index)
            add_panel(group, std::to_string(index), picture.panels[index]);
    }
}

std::size_t stored_pictures(const ResultsReader& file) {
    const double count = file.number_or("pictures", "count", 0);
    ResultsReader::require(count >= 0 && count <= most_pictures);
    return static_cast<std::size_t>(count);
}

std::optional<Picture> stored_picture(const ResultsReader& file, std::size_t row) {
    const std::string group = fmt::format("pictures/{}", row);
    if (!file.has(group))
        return std::nullopt;
    Picture picture{row, file.text(group, "caption"), {}};
    for (std::string path = group + "/0"; file.has(path); path = fmt::format("{}/{}", group, picture.panels.size()))
        picture.panels.push_back(read_panel(file, path));
    return picture;
}

} // namespace ozma
