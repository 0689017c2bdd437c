nodeslot_library(nodeslot_base base)
target_link_libraries(nodeslot_base PUBLIC fmt::fmt)

nodeslot_library(nodeslot_claims claims)
target_link_libraries(nodeslot_claims PUBLIC nodeslot_base nlohmann_json::nlohmann_json)

nodeslot_library(nodeslot_policy policy)
target_link_libraries(nodeslot_policy PUBLIC nodeslot_claims)

nodeslot_library(nodeslot_io io)
target_link_libraries(nodeslot_io PUBLIC nodeslot_base nlohmann_json::nlohmann_json
  PRIVATE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
