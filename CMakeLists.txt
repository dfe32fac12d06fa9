cmake_minimum_required(VERSION 3.18)
project(evalcli LANGUAGES CXX)

option(EVALCLI_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# Each NAME.cpp becomes the module _NAME beside it, so a command loads only its own loops.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR} evalcli/*.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  get_filename_component(folder ${source} DIRECTORY)
  nanobind_add_module(_${name} NOMINSIZE ${source})
  if(NOT MSVC)
    # No fused multiply-add: every back end must round alike.
    target_compile_options(_${name} PRIVATE -ffp-contract=off)
  endif()
  if(EVALCLI_SANITIZE)
    target_compile_options(_${name} PRIVATE -O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(_${name} PRIVATE -fsanitize=address,undefined)
  endif()
  install(TARGETS _${name} LIBRARY DESTINATION ${folder})
endforeach()
