# Puts the notice of what a wheel bundles among its metadata, with those packages' own terms.
set(licenses "${SKBUILD_METADATA_DIR}/licenses")

configure_file(cmake/BUNDLED.txt.in BUNDLED.txt @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/BUNDLED.txt" DESTINATION "${licenses}")

ask_python(pybind11_license
  "import importlib.metadata as m; print(m.distribution('pybind11').read_text('licenses/LICENSE'))")
file(WRITE "${PROJECT_BINARY_DIR}/pybind11/LICENSE" "${pybind11_license}\n")
install(FILES "${PROJECT_BINARY_DIR}/pybind11/LICENSE" DESTINATION "${licenses}/pybind11")

# Eigen installs no licence file. Its terms stand at the head of the one header that the core uses.
file(READ "${eigen_prefix}/include/eigen3/Eigen/Core" eigen_header)
string(REGEX MATCH "^(//[^\n]*\n)+" eigen_notice "${eigen_header}")
file(WRITE "${PROJECT_BINARY_DIR}/eigen/NOTICE" "${eigen_notice}")
install(FILES "${PROJECT_BINARY_DIR}/eigen/NOTICE" DESTINATION "${licenses}/eigen")

# Only the repair of a wheel copies an OpenMP runtime into it, so whoever repairs names these.
set(KERNELCORE_OPENMP_LICENSES "" CACHE PATH "A folder with the licence files of the OpenMP runtime")
if(KERNELCORE_OPENMP_LICENSES)
  install(DIRECTORY "${KERNELCORE_OPENMP_LICENSES}/" DESTINATION "${licenses}/openmp")
endif()
