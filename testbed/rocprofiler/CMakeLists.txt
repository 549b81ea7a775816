# Finds an installation as AMD's own samples do.
cmake_minimum_required(VERSION 3.16)
project(marks C)

find_package(rocprofiler-sdk 1.0 REQUIRED)
find_package(rocprofiler-sdk-roctx REQUIRED)

add_executable(marks marks.c)
target_compile_definitions(marks PRIVATE PROGRAM NAME="own")
target_link_libraries(marks rocprofiler-sdk::rocprofiler-sdk rocprofiler-sdk-roctx::rocprofiler-sdk-roctx)
