add_executable(nodeslot-ci
  actions.cpp job_size.cpp job_spec.cpp json_stream.cpp labels.cpp layout.cpp main.cpp matrix.cpp
  node_count.cpp priority.cpp recipe.cpp recipe_store.cpp runner_config.cpp runners_file.cpp)
nodeslot_target(nodeslot-ci)
target_link_libraries(nodeslot-ci PRIVATE nodeslot_yaml CLI11::CLI11)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS "VERSION=\"${PROJECT_VERSION}\"")
install(TARGETS nodeslot-ci)
