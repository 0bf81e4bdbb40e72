find_package(GTest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.cpp sim/*.cpp)
set(proxy_parser ../relay/forward/proxy_request.cpp ../runtime/http_head.cpp)
# Of relay/, only these are tested here. Leaving out the rest halves a sanitized build.
add_executable(shortpipe_tests ${sources} ../runtime/address_order.cpp ../tools/probe/evidence.cpp
               ../tools/probe/test_plan.cpp ../tools/control/path_names.cpp
               ../tools/probe/verdict.cpp ../relay/quic/controller.cpp ${proxy_parser})
target_compile_definitions(shortpipe_tests PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(shortpipe_tests PRIVATE -O1)
target_link_libraries(shortpipe_tests PRIVATE lab ${NGTCP2} GTest::gmock GTest::gtest_main)
add_test(NAME shortpipe_tests COMMAND shortpipe_tests)

# Only a sanitized build can make these. The others list them, for clang-tidy.
add_custom_target(fuzzers)
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*.cpp)
foreach(source IN LISTS fuzzers)
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(fuzz_${name} PRIVATE config tunnel -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
target_sources(fuzz_node PRIVATE sim/program.cpp)
target_sources(fuzz_proxy_request PRIVATE ${proxy_parser})
target_sources(fuzz_quic_inbox PRIVATE ../relay/quic/inbox.cpp)
