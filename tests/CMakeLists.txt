pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

# The library over the simulated node in place of CUDA, NVML and lib/system.
file(GLOB sim_sources CONFIGURE_DEPENDS sim/*.c)
add_library(p2pbench_simulated STATIC ${sim_sources} $<TARGET_OBJECTS:p2pbench_portable>)
set_target_properties(p2pbench_simulated PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(p2pbench_simulated PUBLIC p2pbench_internal)
add_executable(p2pbench-sim)
set_target_properties(p2pbench-sim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(p2pbench-sim PRIVATE p2pbench_commands p2pbench_simulated)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(p2pbench_support STATIC ${support_sources})
target_include_directories(p2pbench_support PUBLIC .)
target_link_libraries(p2pbench_support PUBLIC p2pbench_internal PkgConfig::CRITERION)
target_compile_definitions(p2pbench_support PUBLIC SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
                           BUILD_FOLDER="${PROJECT_BINARY_DIR}" CORPUS_FOLDER="${P2PBENCH_CORPUS}")

# Criterion counts a report as a failure only if it aborts. AddressSanitizer's strstr measures the
# whole text at each call, which makes reading a large log quadratic.
set(sanitizer_options ASAN_OPTIONS=abort_on_error=1:intercept_strstr=0)

# A Criterion program per folder. Those in `host` use the real machine; the rest the simulated one.
foreach(suite analysis cli core host import measure probe record report simulator topology tracking)
  file(GLOB suite_sources CONFIGURE_DEPENDS ${suite}/*.c)
  add_executable(test_${suite} ${suite_sources})
  target_link_libraries(test_${suite} PRIVATE p2pbench_support
                        $<IF:$<STREQUAL:${suite},host>,p2pbench_static,p2pbench_simulated>)
  add_test(NAME ${suite} COMMAND test_${suite})
  set_tests_properties(${suite} PROPERTIES ENVIRONMENT ${sanitizer_options})
endforeach()
add_dependencies(test_cli p2pbench_program p2pbench-sim)
add_dependencies(test_simulator p2pbench-sim)

add_executable(measure_pair-sim ${PROJECT_SOURCE_DIR}/examples/measure_pair.c)
target_link_libraries(measure_pair-sim PRIVATE p2pbench_simulated)
add_executable(time_api timing/api.c)
target_link_libraries(time_api PRIVATE p2pbench_settings p2pbench_static)

set(scripts ${CMAKE_CURRENT_SOURCE_DIR}/scripts)
add_test(NAME set-up COMMAND ${scripts}/test-set-up)
add_test(NAME example COMMAND ${scripts}/test-example $<TARGET_FILE:measure_pair-sim>)
add_test(NAME hardware-check COMMAND ${scripts}/test-hardware-check $<TARGET_FILE:p2pbench-sim>)
add_test(NAME compare-peer COMMAND ${scripts}/test-compare-peer $<TARGET_FILE:p2pbench-sim>)
set_tests_properties(set-up hardware-check compare-peer PROPERTIES LABELS scripts)
