cmake_minimum_required(VERSION 3.22)
project(p2pbench VERSION 0.2.1 LANGUAGES C
        DESCRIPTION "Measures and judges the paths between the GPUs of a node")

option(P2PBENCH_TESTS "Build the tests and the simulated node" ${PROJECT_IS_TOP_LEVEL})
option(P2PBENCH_INSTALL "Generate the install and package rules" ${PROJECT_IS_TOP_LEVEL})
option(P2PBENCH_WERROR "Treat warnings as errors" OFF)
option(P2PBENCH_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
set(P2PBENCH_CORPUS "" CACHE PATH "Folder of real logs and topologies for the tests")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# The shared library exports only what the public headers declare.
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

include(GNUInstallDirs)
include(cmake/Cuda.cmake)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.5)
pkg_check_modules(JSONC REQUIRED IMPORTED_TARGET json-c)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET inih)
find_library(CSV_LIBRARY csv REQUIRED)

# What every C file of the project is compiled and linked with.
add_library(p2pbench_settings INTERFACE)
target_compile_definitions(p2pbench_settings INTERFACE _GNU_SOURCE
                           P2PBENCH_VERSION="${PROJECT_VERSION}")
target_include_directories(p2pbench_settings INTERFACE lib/include)
target_compile_options(p2pbench_settings INTERFACE -Wall -Wextra -Wconversion -Wshadow
                       $<$<BOOL:${P2PBENCH_WERROR}>:-Werror>)
target_link_libraries(p2pbench_settings INTERFACE PkgConfig::HWLOC PkgConfig::JSONC ${CSV_LIBRARY}
                      PkgConfig::INIH Threads::Threads ${CMAKE_DL_LIBS} m)
# CMake adds libstdc++ to whatever holds CUDA code.
target_link_options(p2pbench_settings INTERFACE LINKER:--as-needed)
if(P2PBENCH_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(p2pbench_settings INTERFACE ${sanitizers})
  target_link_options(p2pbench_settings INTERFACE ${sanitizers})
endif()

# The same, with the headers that only the library and its tests may see.
add_library(p2pbench_internal INTERFACE)
target_include_directories(p2pbench_internal INTERFACE lib kernels)
target_include_directories(p2pbench_internal SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS}
                           ${NVML_INCLUDE_DIR})
target_link_libraries(p2pbench_internal INTERFACE p2pbench_settings)

# Everything that the real and the simulated program share.
file(GLOB_RECURSE portable_sources CONFIGURE_DEPENDS lib/*.c)
file(GLOB system_sources CONFIGURE_DEPENDS lib/system/*.c)
list(REMOVE_ITEM portable_sources ${system_sources})
add_library(p2pbench_portable OBJECT ${portable_sources})
target_link_libraries(p2pbench_portable PRIVATE p2pbench_internal)

# What the simulated node replaces.
add_library(p2pbench_machine OBJECT ${system_sources} kernels/host.c)
target_link_libraries(p2pbench_machine PRIVATE p2pbench_internal)
add_library(p2pbench_device_kernels OBJECT kernels/kernels.cu)
# Without the host compiler's two options, the kernels' stubs need libstdc++.
target_compile_options(p2pbench_device_kernels PRIVATE -Wno-deprecated-gpu-targets
                       -Xcompiler=-fno-exceptions,-fno-threadsafe-statics
                       $<$<BOOL:${P2PBENCH_WERROR}>:-Werror=all-warnings>)

# The program and the tests link the static library. Users get the shared one, which holds the CUDA
# runtime and hides it, so that they need no toolkit and may link another version of their own.
add_library(p2pbench_static STATIC)
add_library(p2pbench_shared SHARED)
add_library(p2pbench::p2pbench ALIAS p2pbench_shared)
foreach(library p2pbench_static p2pbench_shared)
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:p2pbench_portable>
                 $<TARGET_OBJECTS:p2pbench_machine> $<TARGET_OBJECTS:p2pbench_device_kernels>)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME p2pbench LINKER_LANGUAGE C)
  target_link_libraries(${library} PRIVATE p2pbench_settings CUDA::cudart_static)
endforeach()
# Before 1.0, a minor release may change the structs.
set_target_properties(p2pbench_shared PROPERTIES EXPORT_NAME p2pbench VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(p2pbench_shared INTERFACE
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib/include>)
target_link_options(p2pbench_shared PRIVATE LINKER:--exclude-libs,ALL)

file(GLOB program_sources CONFIGURE_DEPENDS bench/*.c)
add_library(p2pbench_commands OBJECT ${program_sources})
target_link_libraries(p2pbench_commands PUBLIC p2pbench_settings)
add_executable(p2pbench_program)
set_target_properties(p2pbench_program PROPERTIES OUTPUT_NAME p2pbench LINKER_LANGUAGE C)
target_link_libraries(p2pbench_program PRIVATE p2pbench_commands p2pbench_static)

include(cmake/Mpi.cmake)

if(P2PBENCH_INSTALL)
  include(cmake/Install.cmake)
  include(cmake/Package.cmake)
endif()

if(P2PBENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
