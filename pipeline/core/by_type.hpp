#pragma once

#include <any>
#include <map>
#include <typeindex>

namespace ozma {

/// Holds at most one value of each type. It lets the framework carry a search's settings, findings and outcome
/// without knowing their types.
class ByType {
public:
    template <typename... Values>
    static ByType of(Values... values) {
        ByType all;
        (all.put(std::move(values)), ...);
        return all;
    }

    template <typename T>
    T& put(T value) {
        return values_[typeid(T)].emplace<T>(std::move(value));
    }

    /// Null if there is none.
    template <typename T>
    [[nodiscard]] const T* find() const {
        const auto entry = values_.find(typeid(T));
        return entry == values_.end() ? nullptr : std::any_cast<T>(&entry->second);
    }

    /// These throw std::out_of_range if there is none.
    template <typename T>
    [[nodiscard]] const T& at() const {
        return std::any_cast<const T&>(values_.at(typeid(T)));
    }
    template <typename T>
    [[nodiscard]] T& at() {
        return std::any_cast<T&>(values_.at(typeid(T)));
    }

    /// These take a missing value for T{}.
    template <typename T>
    [[nodiscard]] T get() const {
        return find<T>() != nullptr ? at<T>() : T{};
    }
    template <typename T>
    T& edit() {
        return find<T>() != nullptr ? at<T>() : put(T{});
    }

private:
    std::map<std::type_index, std::any> values_;
};

} // namespace ozma
