# Finds Slurm's public headers and libslurm, under SLURM_ROOT if that is set.
# Gives Slurm::headers, Slurm::slurm, Slurm_VERSION, Slurm_RELEASE, SLURM_PLUGIN_DIR and SLURM_CONF_DIR.
set(SLURM_ROOT "" CACHE PATH "The prefix of a Slurm that the site built")
set(SLURM_PLUGIN_DIR "" CACHE PATH "Where the plugins go (default: Slurm's own plugin folder)")
set(SLURM_CONF_DIR "" CACHE PATH "The folder of slurm.conf (default: Slurm's own)")
if(SLURM_ROOT)
  set(where PATHS ${SLURM_ROOT} PATH_SUFFIXES include lib lib64 NO_DEFAULT_PATH)
endif()
# Nothing is cached, so a new SLURM_ROOT or an upgraded Slurm is never missed.
find_path(Slurm_INCLUDE_DIR slurm/spank.h ${where} NO_CACHE)
find_library(Slurm_LIBRARY slurm ${where} NO_CACHE)

if(Slurm_INCLUDE_DIR)
  set(header ${Slurm_INCLUDE_DIR}/slurm/slurm_version.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(STRINGS ${header} line REGEX "define SLURM_VERSION_NUMBER")
  string(REGEX MATCH "0x[0-9a-fA-F]+" number "${line}")
  math(EXPR major "${number} >> 16")
  math(EXPR minor "(${number} >> 8) & 255")
  math(EXPR micro "${number} & 255")
  if(minor LESS 10)
    set(minor 0${minor})
  endif()
  set(Slurm_RELEASE ${major}.${minor})
  set(Slurm_VERSION ${major}.${minor}.${micro})
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Slurm REQUIRED_VARS Slurm_LIBRARY Slurm_INCLUDE_DIR
  VERSION_VAR Slurm_VERSION
  REASON_FAILURE_MESSAGE "Install libslurm-dev or slurm-devel, or pass -DSLURM_ROOT=PREFIX.")

if(Slurm_FOUND)
  get_filename_component(libdir ${Slurm_LIBRARY} DIRECTORY)
  set(Slurm_PLUGIN_DIR_IS_DISTRIBUTIONS 0)
  if(NOT SLURM_PLUGIN_DIR)
    set(SLURM_PLUGIN_DIR ${libdir}/slurm)
    # Debian's name for it, which its libslurm holds even where no plugin is installed.
    # A `slurm` folder is SchedMD's, unless our own debs made it for their links.
    file(STRINGS ${Slurm_LIBRARY} debians REGEX "/slurm-wlm$" LIMIT_COUNT 1)
    if(debians AND (IS_SYMLINK ${SLURM_PLUGIN_DIR}/nodeslot OR NOT IS_DIRECTORY ${SLURM_PLUGIN_DIR}))
      set(SLURM_PLUGIN_DIR ${libdir}/slurm-wlm)
    endif()
    if(NOT SLURM_ROOT)
      set(Slurm_PLUGIN_DIR_IS_DISTRIBUTIONS 1)
    endif()
  endif()
  if(NOT SLURM_CONF_DIR)
    set(SLURM_CONF_DIR /etc/slurm)
    if(SLURM_ROOT AND EXISTS ${SLURM_ROOT}/etc/slurm.conf)
      set(SLURM_CONF_DIR ${SLURM_ROOT}/etc)
    endif()
  endif()
  message(STATUS "nodeslot: building for Slurm ${Slurm_VERSION}; plugins go to ${SLURM_PLUGIN_DIR}")

  add_library(Slurm::headers INTERFACE IMPORTED)
  target_include_directories(Slurm::headers INTERFACE ${Slurm_INCLUDE_DIR})
  add_library(Slurm::slurm UNKNOWN IMPORTED)
  set_target_properties(Slurm::slurm PROPERTIES IMPORTED_LOCATION ${Slurm_LIBRARY}
                        INTERFACE_LINK_LIBRARIES Slurm::headers)
endif()
