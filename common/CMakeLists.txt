add_library(nodeslot_host STATIC host/slurm_version.c host/whole_library.c)
nodeslot_target(nodeslot_host)
set_target_properties(nodeslot_host PROPERTIES UNITY_BUILD OFF)
target_link_libraries(nodeslot_host PUBLIC ${CMAKE_DL_LIBS})

nodeslot_library(nodeslot_base base)
# fmt's headers without its library, which base/fmt_library.cpp replaces.
target_include_directories(nodeslot_base SYSTEM
  PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES> PRIVATE ${UTFCPP_INCLUDE_DIR})
# From fmt 12.2, fmt/core.h has fmt::format only on request.
target_compile_definitions(nodeslot_base
  PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_COMPILE_DEFINITIONS> FMT_DEPRECATED_HEAVY_CORE)

nodeslot_library(nodeslot_claims claims)
target_link_libraries(nodeslot_claims PUBLIC nodeslot_base nlohmann_json::nlohmann_json)

# Every sbatch loads SPANK, so it must be able to link only the files that it uses.
set_target_properties(nodeslot_base nodeslot_claims PROPERTIES UNITY_BUILD OFF)

nodeslot_library(nodeslot_policy policy)
target_link_libraries(nodeslot_policy PUBLIC nodeslot_claims)

nodeslot_library(nodeslot_io io)
target_include_directories(nodeslot_io SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(nodeslot_io PUBLIC nodeslot_base nlohmann_json::nlohmann_json
  PRIVATE ${UTF8PROC_LIBRARY} ${YAML_LIBRARY})
target_include_directories(nodeslot_io SYSTEM PRIVATE ${YAML_INCLUDE_DIR})
