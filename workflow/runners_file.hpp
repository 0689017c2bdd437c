// runners.yaml: the runners behind each label, and the GPUs in each kind of node.
#pragma once

#include <map>
#include <string>

#include "common/base/text.hpp"
#include "workflow/stated_size.hpp"

namespace nodeslot {

// Everything here throws Error.
class RunnersFile {
 public:
  // An empty path gives a file that knows nothing.
  explicit RunnersFile(const std::string& path);

  // For the exact label, or else its family if all members agree.
  [[nodiscard]] NodeHardware hardware(const std::string& label) const;
  [[nodiscard]] const Strings& runners(const std::string& label) const;

 private:
  std::string name_;
  std::map<std::string, uint32_t> gpus_;
  std::map<std::string, Strings> runners_;
};

}  // namespace nodeslot
