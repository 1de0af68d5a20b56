cmake_minimum_required(VERSION 3.20...4.1)
project(kernelcore LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  message(FATAL_ERROR "On Windows, GCC's OpenMP runtime corrupts memory whenever a thread that has "
    "used it ends. Build with Clang or with Microsoft's compiler.")
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

# Sets a variable to what this Python code prints.
function(ask_python variable code)
  execute_process(COMMAND "${Python_EXECUTABLE}" -c "${code}" OUTPUT_VARIABLE printed
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${printed}" PARENT_SCOPE)
endfunction()

# The core uses Eigen's internal packet math, which may change with any release. So it takes the
# tested Eigen that pyproject.toml names, and never the system's.
ask_python(eigen_prefix
  "import importlib.metadata as m; print(m.distribution('cmeel-eigen').locate_file('cmeel.prefix'))")
find_package(Eigen3 CONFIG REQUIRED PATHS "${eigen_prefix}" NO_DEFAULT_PATH)

if(SKBUILD)
  include(cmake/licenses.cmake)
endif()

# GCC 12 has this OpenMP 5 function while it reports an older _OPENMP.
include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES OpenMP::OpenMP_CXX)
check_cxx_symbol_exists(omp_pause_resource_all omp.h KERNELCORE_CAN_PAUSE)

# Compiled one by one, the sources would spend a third of their time on the same headers and
# templates. Turn this off for quick rebuilds after an edit.
option(KERNELCORE_UNITY "Compile most sources of a module together" ON)

if(MSVC)
  add_compile_options(/W3 /bigobj /utf-8)
  set(flags_avx2 /arch:AVX2)
  set(flags_avx512 /arch:AVX512)
else()
  # Without contraction, rounding follows the source: a product is fused only where it says fma.
  add_compile_options(-Wall -Wextra -ffp-contract=off)
  # GCC notes that a vector type loses may_alias as a template argument, as Eigen's packets are.
  add_compile_options(-Wno-ignored-attributes)
  # This takes a quarter off the compile time of glue, and nearly half off that of other code.
  set(light_optimisation $<$<CONFIG:Release>:-O1>)
  set(flags_avx2 -mavx2 -mfma)
  set(flags_avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
  if(NOT KERNELCORE_UNITY)
    add_compile_options(-Wshadow) # Together, the sources would shadow each other's private names.
  endif()
  if(MINGW)
    # Eigen would take this Clang for a very old GCC, and its way around that one fails on AVX-512.
    add_compile_options(-U__GXX_ABI_VERSION -D__GXX_ABI_VERSION=1004)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # These versions warn about their own _mm512_undefined intrinsics.
    list(APPEND flags_avx512 -Wno-uninitialized -Wno-maybe-uninitialized)
  endif()
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # On x86 GCC interleaves independent chains of instructions only when asked.
  set_source_files_properties(cpp/kernels/profile_node.cpp cpp/stats/mixture.cpp PROPERTIES
    COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure;--param=inline-unit-growth=200")
endif()

set(KERNELCORE_ISAS host CACHE STRING
  "Instruction sets to build: a list, `all`, or `host` for each one that this CPU runs")
if(NOT KERNELCORE_ISAS MATCHES "^(all|host)$")
  set(isas ${KERNELCORE_ISAS})
elseif(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(isas baseline)
elseif(KERNELCORE_ISAS STREQUAL "all" OR CMAKE_CROSSCOMPILING)
  set(isas baseline avx2 avx512)
else()
  try_run(listing_status listing_compiled "${PROJECT_BINARY_DIR}"
    "${PROJECT_SOURCE_DIR}/cmake/list_instruction_sets.cpp"
    CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR}/cpp"
    COMPILE_OUTPUT_VARIABLE listing_log RUN_OUTPUT_VARIABLE isas)
  if(NOT listing_compiled OR NOT listing_status EQUAL 0)
    message(FATAL_ERROR "Could not ask the CPU. Set KERNELCORE_ISAS.\n${listing_log}\n${isas}")
  endif()
  if("avx2" IN_LIST isas)
    # This CPU will never choose the baseline. It is there so that the install runs on any other.
    set(flags_baseline ${light_optimisation})
  endif()
endif()
message(STATUS "Instruction sets: ${isas}")

pybind11_add_module(_cpu NO_EXTRAS cpp/bindings/cpu.cpp)
target_include_directories(_cpu PRIVATE cpp)
install(TARGETS _cpu DESTINATION kernelcore)

# These sources never handle a vector, so they are compiled once for all instruction sets. They get
# no path to Eigen, which keeps them so.
file(GLOB sources RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS cpp/*/*.cpp)
list(FILTER sources EXCLUDE REGEX "^cpp/bindings/")
set(scalar_sources runtime/tally runtime/team points/partition points/tree neighbours/graph
  neighbours/posterior_mean neighbours/posterior_step
  hierarchy/boxes hierarchy/chebyshev hierarchy/coupling hierarchy/hierarchy
  hierarchy/plan hierarchy/term splines/anchors splines/dense splines/monomials
  qp/interior qp/solve models/likelihood models/pairs)
list(TRANSFORM scalar_sources REPLACE ".+" "cpp/\\0.cpp")
list(REMOVE_ITEM sources ${scalar_sources})

add_library(common OBJECT cpp/bindings/core.cpp ${scalar_sources})
target_include_directories(common PUBLIC cpp)
target_link_libraries(common PRIVATE pybind11::module PUBLIC OpenMP::OpenMP_CXX)
target_compile_definitions(common PRIVATE $<$<BOOL:${KERNELCORE_CAN_PAUSE}>:KERNELCORE_CAN_PAUSE>)
set_target_properties(common PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
  UNITY_BUILD ${KERNELCORE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(cpp/bindings/core.cpp cpp/bindings/module.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "${light_optimisation}")

# One module for each instruction set. In a single library the linker would merge templates that
# were compiled with different flags, and a wide instruction could reach a CPU that lacks it.
foreach(isa IN LISTS isas)
  set(module _core_${isa})
  pybind11_add_module(${module} NO_EXTRAS cpp/bindings/module.cpp ${sources})
  target_link_libraries(${module} PRIVATE common Eigen3::Eigen)
  target_compile_options(${module} PRIVATE ${flags_${isa}})
  target_compile_definitions(${module} PRIVATE KERNELCORE_INIT=PyInit_${module} EIGEN_FAST_MATH=0
    EIGEN_DONT_PARALLELIZE)
  set_target_properties(${module} PROPERTIES UNITY_BUILD ${KERNELCORE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  install(TARGETS ${module} DESTINATION kernelcore)
endforeach()
