# The settings that every product target shares.
function(nodeslot_target name)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -Wall -Wextra -ffunction-sections -fdata-sections
                                         $<$<BOOL:${NODESLOT_WERROR}>:-Werror>)
endfunction()

function(nodeslot_library name)
  add_library(${name} STATIC ${ARGN})
  nodeslot_target(${name})
endfunction()

# A plugin exports what its exports.map lists. It links no libslurm: its host has the symbols.
function(nodeslot_plugin name)
  add_library(${name} MODULE ${ARGN})
  nodeslot_target(${name})
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${name} PROPERTIES PREFIX "" LINK_DEPENDS ${exports}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
  target_link_libraries(${name} PRIVATE Slurm::headers)
  # Lazy, so that `nodeslot doctor` can load it without its host.
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${exports},--gc-sections,--as-needed,-z,lazy)
  install(TARGETS ${name} DESTINATION ${SLURM_PLUGIN_DIR})
endfunction()
