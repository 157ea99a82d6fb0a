# The same budgets in GoogleTest, cmocka and Unity. Keep the part for your framework.
cmake_minimum_required(VERSION 3.16)
project(budgets C CXX)
enable_testing()

find_package(prof REQUIRED)
add_library(words ../budgets/words.c)
target_include_directories(words PUBLIC ../budgets)

find_package(GTest REQUIRED)
add_executable(with_googletest google_test.cpp)
target_link_libraries(with_googletest words prof::prof GTest::gtest_main)
add_test(googletest with_googletest)

add_executable(with_cmocka cmocka_test.c)
target_link_libraries(with_cmocka words prof::prof cmocka)
add_test(cmocka with_cmocka)

# Projects keep a copy of Unity in their own tree: -DUNITY=the folder with unity.c.
add_executable(with_unity unity_test.c ${UNITY}/unity.c)
target_include_directories(with_unity SYSTEM PRIVATE ${UNITY})
target_link_libraries(with_unity words prof::prof)
add_test(unity with_unity)
