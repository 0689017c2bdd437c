#include "cli/doctor/plugin_files.hpp"

#include <dlfcn.h>
#include <glob.h>

#include <filesystem>
#include <span>
#include <sstream>

#include "cli/slurm/process.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"

namespace nodeslot {
namespace {

namespace fs = std::filesystem;
using Level = Finding::Level;
constexpr const char* kSpankFile = "spank_nodeslot.so";

// Such as "22.05.8". By the program itself, since an upgrade can leave an old libslurm behind.
std::optional<std::string> version_of(const Strings& candidates) {
  for (const std::string& program : candidates) {
    try {
      const Strings words = split(run_program({program, "-V"}, std::chrono::seconds(10)).out, ' ');
      if (words.size() >= 2) return words[1].substr(0, words[1].find('-'));
    } catch (const Error&) {
      continue;
    }
  }
  return std::nullopt;
}

// Loads it as Slurm does, so a missing library or symbol shows too.
std::string version_built_for(const fs::path& path) {
  void* plugin = dlopen(fs::absolute(path).c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (plugin == nullptr) fail("cannot be loaded: {}", view(dlerror()));
  const auto* symbol = static_cast<const uint32_t*>(dlsym(plugin, "plugin_version"));
  const uint32_t number = symbol != nullptr ? *symbol : 0;
  dlclose(plugin);
  if (number == 0) fail("is no Slurm plugin");
  return fmt::format("{}.{:02}.{}", number >> 16U, (number >> 8U) & 255U, number & 255U);
}

struct PluginKind {
  std::string check;
  Strings hosts;  // the program that loads it
  bool needs_same_micro;
  const char* without_it;
};

void check_file(const PluginKind& kind, const Strings& folders, const std::string& name,
                Findings& findings) {
  const std::string& host = kind.hosts.front();
  const auto installed = version_of(kind.hosts);
  if (!installed) {
    return findings.add(Level::note, kind.check + "-unchecked",
                        fmt::format("{} is not on PATH, so {} was not checked", host, name));
  }
  const auto report = [&](const char* problem, const std::string& message) {
    findings.add(Level::broken, kind.check + problem,
                 fmt::format("{}, so {}", message, kind.without_it),
                 fmt::format("install nodeslot, built for Slurm {}", *installed));
  };
  std::error_code unused;
  const auto folder = std::find_if(folders.begin(), folders.end(), [&](const std::string& one) {
    return fs::exists(fs::path(one) / name, unused);
  });
  if (folder == folders.end()) {
    return report("-file", name.starts_with('/')
                               ? name + " does not exist"
                               : fmt::format("{} is not in {}", name, join(folders, " or ")));
  }
  const fs::path path = fs::path(*folder) / name;
  try {
    const std::string built = version_built_for(path);
    const size_t compared = kind.needs_same_micro ? std::string::npos : built.rfind('.') + 1;
    if (built.substr(0, compared) != installed->substr(0, compared)) {
      return report("-version", fmt::format("{} is built for Slurm {} and {} is {}", path.string(),
                                            built, host, *installed));
    }
    findings.add(Level::note, kind.check,
                 fmt::format("{} suits {} {}", path.string(), host, *installed));
  } catch (const Error& error) {
    report("-file", fmt::format("{} {}", path.string(), error.what()));
  }
}

struct StackLine {
  std::string where;
  bool required = false;
  std::string path;
};

void find_stack_lines(const fs::path& file, int depth, std::vector<StackLine>& found) {
  std::error_code unused;
  if (depth > 8 || !fs::is_regular_file(file, unused)) return;
  std::istringstream lines(read_file(file, 1 << 20));
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    std::string keyword;
    std::string path;
    std::istringstream(line.substr(0, line.find('#'))) >> keyword >> path;
    if (keyword == "include") {
      glob_t matches{};
      glob((file.parent_path() / path).c_str(), 0, nullptr, &matches);
      const std::span names(matches.gl_pathv, matches.gl_pathc);
      const Strings included(names.begin(), names.end());
      globfree(&matches);
      for (const std::string& one : included) find_stack_lines(one, depth + 1, found);
    } else if (fs::path(path).filename().string().find("nodeslot") != std::string::npos) {
      found.push_back({fmt::format("{}:{}", file.string(), number), keyword != "optional", path});
    }
  }
}

}  // namespace

void check_job_submit_file(const Strings& folders, Findings& findings) {
  check_file({"job-submit",
              {"slurmctld", "/usr/sbin/slurmctld"},
              true,
              "slurmctld will not start with it listed"},
             folders, "job_submit_nodeslot.so", findings);
}

void check_spank_file(const Strings& folders, const std::string& name, Findings& findings) {
  check_file({"spank", {"sbatch"}, false, "salloc and srun send no claims"}, folders, name,
             findings);
}

void check_plugstack(const LocalConfig& config, bool may_be_unlisted, Findings& findings) {
  if (config.plugstack.empty()) {
    findings.add(
        Level::note, "spank-unchecked",
        "this host fetches plugstack.conf from the controller; run doctor there to check it");
  }
  std::vector<StackLine> lines;
  find_stack_lines(config.plugstack, 0, lines);
  if (lines.empty() && (may_be_unlisted || config.plugstack.empty()))
    return check_spank_file(config.plugin_folders, kSpankFile, findings);
  if (lines.empty()) {
    return findings.add(
        Level::broken, "spank-missing",
        config.plugstack + " does not list the SPANK plugin, so salloc and srun send no claims",
        fmt::format(
            "add the line `optional {}`, or pass --controller-only if no runner submits from here",
            kSpankFile));
  }
  if (lines.size() > 1) {
    findings.add(Level::warning, "spank-twice",
                 fmt::format("the SPANK plugin is listed twice, at {} and {}", lines[0].where,
                             lines[1].where),
                 "keep one line");
  }
  for (const StackLine& line : lines) {
    if (!line.required) continue;
    findings.add(Level::warning, "spank-required",
                 line.where +
                     " makes the SPANK plugin required, so every job fails on a host where it is "
                     "missing or out of date",
                 "change `required` to `optional`");
  }
  check_spank_file(config.plugin_folders, lines.front().path, findings);
}

}  // namespace nodeslot
