# Each program stands in for a plugin's host, so it exports the symbols that the plugin needs.
function(plugin_test name plugin suffix)
  add_executable(${name}_test${suffix} ${name}_test.c failing_memory.cpp)
  set_target_properties(${name}_test${suffix} PROPERTIES ENABLE_EXPORTS ON)
  target_compile_options(${name}_test${suffix} PRIVATE ${ARGN})
  target_link_libraries(${name}_test${suffix} PRIVATE
    cmocka Slurm::headers Threads::Threads ${CMAKE_DL_LIBS} ${ARGN})
  # Without address randomisation, since older sanitizers crash under newer kernels' wide range.
  add_test(NAME plugin.${name}${suffix} COMMAND setarch --addr-no-randomize
    $<TARGET_FILE:${name}_test${suffix}> $<TARGET_FILE:${plugin}_nodeslot${suffix}>)
endfunction()

# The plugin and its libraries again, in one unit, with these flags.
function(sanitized_plugin plugin libraries suffix)
  add_library(${plugin}_nodeslot${suffix} MODULE)
  foreach(target ${plugin}_nodeslot ${libraries})
    get_target_property(folder ${target} SOURCE_DIR)
    get_target_property(sources ${target} SOURCES)
    list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/]")
    target_sources(${plugin}_nodeslot${suffix} PRIVATE ${sources})
  endforeach()
  get_target_property(options ${plugin}_nodeslot LINK_OPTIONS)
  list(FILTER options EXCLUDE REGEX "^-static")
  set_target_properties(${plugin}_nodeslot${suffix} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 LINK_OPTIONS "${options}")
  target_include_directories(${plugin}_nodeslot${suffix} PRIVATE
    $<TARGET_PROPERTY:nodeslot_base,INCLUDE_DIRECTORIES>)
  target_compile_definitions(${plugin}_nodeslot${suffix} PRIVATE
    $<TARGET_PROPERTY:nodeslot_base,COMPILE_DEFINITIONS>)
  target_compile_options(${plugin}_nodeslot${suffix} PRIVATE ${ARGN} -g1)
  target_link_libraries(${plugin}_nodeslot${suffix} PRIVATE
    Slurm::headers nlohmann_json::nlohmann_json ${ARGN})
endfunction()

plugin_test(spank spank "")
plugin_test(job_submit job_submit "")
plugin_test(job_submit_stress job_submit "")

set(asan -fsanitize=address,undefined -fno-sanitize-recover=all)
sanitized_plugin(spank "nodeslot_base;nodeslot_claims" .asan ${asan})
sanitized_plugin(job_submit "nodeslot_base;nodeslot_claims;nodeslot_policy" .asan ${asan})
plugin_test(spank spank .asan ${asan})
plugin_test(job_submit job_submit .asan ${asan})
plugin_test(job_submit_stress job_submit .asan ${asan})

sanitized_plugin(job_submit "nodeslot_base;nodeslot_claims;nodeslot_policy" .tsan -fsanitize=thread)
plugin_test(job_submit_stress job_submit .tsan -fsanitize=thread)
