#include "workflow/recipe_store.hpp"

#include <atomic>
#include <future>

#include "common/base/error.hpp"

namespace nodeslot {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view kPrefix = "recipes/";

// The PATH of `recipes/PATH[:selector]`, unless it would leave the folder.
std::optional<fs::path> path_inside(std::string_view config_file) {
  const std::string_view path = take_until(config_file, ':');
  if (!path.starts_with(kPrefix) || contains(path, '\0')) return std::nullopt;
  fs::path relative = fs::path(path.substr(kPrefix.size())).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") return std::nullopt;
  return relative;
}

}  // namespace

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

void RecipeStore::preload(const Strings& config_files) {
  std::vector<std::pair<const std::string, Loaded>*> wanted;
  for (const std::string& config_file : config_files) {
    const auto relative = path_inside(config_file);
    if (relative && !loaded_.contains(*relative))
      wanted.push_back(&*loaded_.emplace(*relative, Loaded{}).first);
  }
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = 0; (i = next++) < wanted.size();) wanted[i]->second = load(wanted[i]->first);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 <
         std::min<size_t>({std::thread::hardware_concurrency(), wanted.size(), 8})) {
    helpers.push_back(std::async(work));
  }
  work();
  for (auto& helper : helpers) helper.get();
}

std::optional<RecipeSize> RecipeStore::size(std::string_view config_file) {
  if (!config_file.starts_with(kPrefix)) return std::nullopt;
  const auto relative = path_inside(config_file);
  if (!relative)
    fail("CONFIG_FILE={} must name a file inside the recipes folder", quote(config_file));
  std::string_view selector = config_file;
  take_until(selector, ':');
  auto found = loaded_.find(*relative);
  if (found == loaded_.end()) found = loaded_.emplace(*relative, load(*relative)).first;
  const Loaded& recipe = found->second;
  if (!recipe.error.empty()) throw Error(recipe.error);
  if (!recipe.root) return std::nullopt;
  return size_of_recipe(*recipe.root, std::string(selector), recipe.name);
}

}  // namespace nodeslot
