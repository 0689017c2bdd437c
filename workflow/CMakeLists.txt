nodeslot_library(nodeslot_workflow .)
target_link_libraries(nodeslot_workflow PUBLIC nodeslot_claims nodeslot_io Threads::Threads)

nodeslot_command(nodeslot-ci ci main.cpp)
target_link_libraries(nodeslot-ci PRIVATE nodeslot_workflow)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS "VERSION=\"${PROJECT_VERSION}\"")
