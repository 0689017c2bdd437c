#pragma once

#include <optional>
#include <string_view>

#include "common/policy/request.hpp"

namespace nodeslot {

// The nodes that a job asks for, or nothing if its options give no number.
std::optional<NodeRange> asked_nodes(const Shape& shape);

// The fewest nodes that could hold the job's tasks and GPUs, were each as large as `largest`.
// 0 if nothing is certain.
uint32_t nodes_to_hold(const Shape& shape, const Resources& largest);

// The fewest GPUs that the job takes on that many nodes.
uint64_t gpus_needed(const Shape& shape, uint32_t nodes);

// A declared count is not about an srun, which is mostly a helper, or about one het component.
bool is_whole_job(const Request& request);

bool names_no_size(const Shape& shape);

// Whether an explicit declared count may set this job's size.
bool takes_declared_size(const Request& request);

// The GPUs in a TRES request, such as "gres:gpu:8", "gres/gpu:h100:4" or "gres/gpu=2".
std::optional<uint32_t> count_gpus(std::string_view tres);

}  // namespace nodeslot
