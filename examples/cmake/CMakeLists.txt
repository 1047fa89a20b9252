cmake_minimum_required(VERSION 3.20)
project(renderer CXX)

find_package(GTest REQUIRED)
find_package(OpenGL REQUIRED COMPONENTS EGL)

add_executable(renderer_test renderer.cpp renderer_test.cpp)
target_link_libraries(renderer_test GTest::gtest_main OpenGL::EGL ${CMAKE_DL_LIBS})

enable_testing()
include(GoogleTest)
gtest_discover_tests(renderer_test)
