// The size of an srt-slurm recipe, as srt-slurm allocates it.
#pragma once

#include <optional>
#include <string>

#include "common/io/yaml.hpp"

namespace nodeslot {

struct RecipeSize {
  std::optional<uint64_t> nodes;
  std::string why_unknown;
};

// Throws Error for a broken recipe or a selector that names nothing. `name` is for messages.
RecipeSize size_of_recipe(const yaml::Node& recipe, const std::string& selector,
                          const std::string& name);

}  // namespace nodeslot
