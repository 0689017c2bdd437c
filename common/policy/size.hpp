#pragma once

#include <optional>
#include <string_view>

#include "common/policy/request.hpp"

namespace nodeslot {

// The nodes that a job asks for, or nothing if its options give no number.
std::optional<NodeRange> asked_nodes(const Shape& shape);

// Whether an explicit declared count may set this job's size.
bool takes_declared_size(const Request& request);

// The GPUs in a TRES request, such as "gres:gpu:8", "gres/gpu:h100:4" or "gres/gpu=2".
std::optional<uint32_t> count_gpus(std::string_view tres);

}  // namespace nodeslot
