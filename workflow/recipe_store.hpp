#pragma once

#include <filesystem>
#include <map>

#include "common/base/text.hpp"
#include "workflow/recipe.hpp"

namespace nodeslot {

// Finds recipes in the --recipes folders, and reads each once. Everything here throws Error.
class RecipeStore {
 public:
  explicit RecipeStore(const Strings& folders);

  // For `recipes/PATH[:selector]`. Nothing if no folder has the file.
  std::optional<RecipeSize> size(std::string_view config_file);

  // Reads these on all cores, since parsing them is most of a run. Their errors are left for
  // size().
  void preload(const Strings& config_files);

 private:
  struct Loaded {
    std::string name;
    yaml::NodePtr root;  // null if not found, or broken
    std::string error;
  };
  [[nodiscard]] Loaded load(const std::filesystem::path& relative) const;

  std::vector<std::filesystem::path> folders_;
  std::map<std::string, Loaded> loaded_;
};

}  // namespace nodeslot
