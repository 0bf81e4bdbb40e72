find_package(GTest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.cpp sim/*.cpp)
add_executable(shortpipe_tests ${sources})
target_compile_definitions(shortpipe_tests PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(shortpipe_tests PRIVATE -O1)
target_link_libraries(shortpipe_tests PRIVATE lab relay GTest::gmock GTest::gtest_main)
add_test(NAME shortpipe_tests COMMAND shortpipe_tests)
