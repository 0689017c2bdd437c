nodeslot_library(nodeslot_workflow
  actions.cpp job_size.cpp job_spec.cpp json_stream.cpp labels.cpp layout.cpp matrix.cpp
  node_count.cpp priority.cpp recipe.cpp recipe_store.cpp runner_config.cpp runners_file.cpp)
target_link_libraries(nodeslot_workflow PUBLIC nodeslot_yaml Threads::Threads)

nodeslot_command(nodeslot-ci ci main.cpp)
target_link_libraries(nodeslot-ci PRIVATE nodeslot_workflow)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS "VERSION=\"${PROJECT_VERSION}\"")
