# An ordinary HIP project. Nothing in it knows of swell:
#
#     cmake -B build -DCMAKE_HIP_ARCHITECTURES=gfx1100 -DCMAKE_HIP_COMPILER_LAUNCHER='swell;cc'
#     cmake --build build
cmake_minimum_required(VERSION 3.21)
project(saxpy HIP)
add_executable(saxpy saxpy.hip)
