cmake_minimum_required(VERSION 3.16)
project(user C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(prof REQUIRED IMPORTED_TARGET prof)

add_executable(job ../main_job.c)
target_link_libraries(job PkgConfig::prof)

find_package(prof 1.0 REQUIRED)
add_executable(found ../main_job.c)
target_link_libraries(found prof::prof)
