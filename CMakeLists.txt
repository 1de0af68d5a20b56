cmake_minimum_required(VERSION 3.20...4.1)
project(kernelcore LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

find_package(Eigen3 3.4...<6 CONFIG QUIET)
if(NOT Eigen3_FOUND)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.metadata as m; print(m.distribution('cmeel-eigen').locate_file('cmeel.prefix'))"
    OUTPUT_VARIABLE eigen_prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  find_package(Eigen3 CONFIG REQUIRED PATHS "${eigen_prefix}" NO_DEFAULT_PATH)
endif()

# GCC 12 has this OpenMP 5 function while it reports an older _OPENMP.
include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES OpenMP::OpenMP_CXX)
check_cxx_symbol_exists(omp_pause_resource_all omp.h KERNELCORE_CAN_PAUSE)

if(MSVC)
  add_compile_options(/W3 /bigobj /utf-8)
  set(flags_avx2 /arch:AVX2)
  set(flags_avx512 /arch:AVX512)
else()
  # Without contraction, rounding follows the source: a product is fused only where it says fma.
  add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off)
  # GCC notes that a vector type loses may_alias as a template argument, as Eigen's packets are.
  add_compile_options(-Wno-ignored-attributes)
  set(flags_avx2 -mavx2 -mfma)
  set(flags_avx512 -mavx512f -mavx512dq -mavx512vl -mfma)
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

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(KERNELCORE_ISAS baseline avx2 avx512 CACHE STRING "Instruction sets to build")
else()
  set(KERNELCORE_ISAS baseline CACHE STRING "Instruction sets to build")
endif()

pybind11_add_module(_cpu NO_EXTRAS cpp/bindings/cpu.cpp)
target_include_directories(_cpu PRIVATE cpp)
install(TARGETS _cpu DESTINATION kernelcore)

# One module for each instruction set. In a single library the linker would merge templates that
# were compiled with different flags, and a wide instruction could reach a CPU that lacks it.
file(GLOB sources CONFIGURE_DEPENDS cpp/runtime/*.cpp cpp/kernels/*.cpp cpp/linalg/*.cpp
  cpp/neighbours/*.cpp cpp/hierarchy/*.cpp cpp/stats/*.cpp cpp/qp/*.cpp cpp/models/*.cpp)
foreach(isa IN LISTS KERNELCORE_ISAS)
  set(module _core_${isa})
  pybind11_add_module(${module} NO_EXTRAS cpp/bindings/core.cpp ${sources})
  target_include_directories(${module} PRIVATE cpp)
  target_link_libraries(${module} PRIVATE Eigen3::Eigen OpenMP::OpenMP_CXX)
  target_compile_options(${module} PRIVATE ${flags_${isa}})
  target_compile_definitions(${module} PRIVATE KERNELCORE_MODULE=${module} EIGEN_FAST_MATH=0
    EIGEN_DONT_PARALLELIZE $<$<BOOL:${KERNELCORE_CAN_PAUSE}>:KERNELCORE_CAN_PAUSE>)
  install(TARGETS ${module} DESTINATION kernelcore)
endforeach()
