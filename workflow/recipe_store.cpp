#include "workflow/recipe_store.hpp"

#include "common/error.hpp"

namespace nodeslot {

namespace fs = std::filesystem;

RecipeStore::RecipeStore(const Strings& folders) {
  for (const std::string& folder : folders) {
    std::error_code error;
    if (!fs::is_directory(folder, error)) fail("--recipes {} is not a folder", quote(folder));
    folders_.emplace_back(folder);
  }
}

RecipeStore::Loaded RecipeStore::load(const fs::path& relative) const {
  for (const fs::path& folder : folders_) {
    std::error_code missing;
    const fs::path file = fs::canonical(folder / relative, missing);
    if (missing) continue;
    const std::string name = printable((folder / relative).string());
    if (*file.lexically_relative(fs::canonical(folder)).begin() == "..") {
      return {name, nullptr, name + " is a link that leads out of its --recipes folder"};
    }
    if (!fs::is_regular_file(file)) return {name, nullptr, name + " is not a file"};
    try {
      // A repeated key is let pass: srt-slurm takes its last value too.
      return {name, yaml::load(folder / relative).root, {}};
    } catch (const Error& error) {
      return {name, nullptr, error.what()};
    }
  }
  return {};
}

std::optional<RecipeSize> RecipeStore::size(std::string_view config_file) {
  constexpr std::string_view kPrefix = "recipes/";
  std::string_view selector = config_file;
  const std::string_view path = take_until(selector, ':');
  if (!path.starts_with(kPrefix)) return std::nullopt;
  const fs::path relative = fs::path(path.substr(kPrefix.size())).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
      contains(path, '\0')) {
    fail("CONFIG_FILE={} must name a file inside the recipes folder", quote(config_file));
  }
  auto found = loaded_.find(relative);
  if (found == loaded_.end()) found = loaded_.emplace(relative, load(relative)).first;
  const Loaded& recipe = found->second;
  if (!recipe.error.empty()) throw Error(recipe.error);
  if (!recipe.root) return std::nullopt;
  return size_of_recipe(*recipe.root, std::string(selector), recipe.name);
}

}  // namespace nodeslot
