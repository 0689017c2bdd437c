#include "cli/doctor/plugin_files.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "cli/slurm/process.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"

namespace nodeslot {
namespace {

namespace fs = std::filesystem;
using Level = Finding::Level;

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

}  // namespace nodeslot
