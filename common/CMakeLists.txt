# All that the SPANK plugin links, so it stays free of other libraries.
nodeslot_library(nodeslot_environment text.cpp environment.cpp)

nodeslot_library(nodeslot_core
  active_policy.cpp claims.cpp decision.cpp duration.cpp files.cpp gate.cpp match.cpp
  policy.cpp record.cpp size.cpp table.cpp)
target_link_libraries(nodeslot_core PUBLIC nodeslot_environment fmt::fmt nlohmann_json::nlohmann_json)

nodeslot_library(nodeslot_yaml fields.cpp yaml.cpp)
target_link_libraries(nodeslot_yaml PUBLIC nodeslot_core
  PRIVATE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
