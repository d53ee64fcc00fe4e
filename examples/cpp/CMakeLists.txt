cmake_minimum_required(VERSION 3.16)
project(xesim_example LANGUAGES CXX)

find_package(xesim 0.1 REQUIRED)

add_executable(encoder_test encoder_test.cpp)
target_compile_features(encoder_test PRIVATE cxx_std_17)
target_link_libraries(encoder_test PRIVATE xesim::xesim)

enable_testing()
add_test(NAME encoder COMMAND encoder_test)
