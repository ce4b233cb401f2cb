# Finds nvcc, the static runtime and nvml.h.

# From 2.41 on, glibc's GNU extensions declare maths functions that clash with CUDA's own.
string(APPEND CMAKE_CUDA_FLAGS_INIT " -U_GNU_SOURCE -D_DEFAULT_SOURCE")

# Native code for every major architecture, so that no driver has to compile PTX newer than itself.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(choose_architectures ON)
endif()
enable_language(CUDA)
if(choose_architectures)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "sm_([6-9]0|75|1[0-9]0)\n" known "${known}")
  list(TRANSFORM known REPLACE "sm_([0-9]+)\n" "\\1")
  list(SORT known COMPARE NATURAL)
  list(POP_BACK known newest)
  list(TRANSFORM known APPEND "-real")
  set(CMAKE_CUDA_ARCHITECTURES "${known};${newest}" CACHE STRING "CUDA architectures" FORCE)
endif()
find_package(CUDAToolkit 12.0 REQUIRED)
# Targets name the runtime themselves, since the simulated node brings its own.
set(CMAKE_CUDA_RUNTIME_LIBRARY None)

# The scripts put nvml.h under .tools when the toolkit lacks it.
file(GLOB fetched_headers ${PROJECT_SOURCE_DIR}/.tools/nvml-${CUDAToolkit_VERSION_MAJOR}/nvidia/*/include)
find_path(NVML_INCLUDE_DIR nvml.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${fetched_headers} REQUIRED)
