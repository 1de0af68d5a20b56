# Sourced by each script. It starts them in an empty folder outside the checkout. To look into that
# folder afterwards, name it in KERNELCORE_WORK.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if [[ ${KERNELCORE_WORK:-} ]]; then
  mkdir -p "$KERNELCORE_WORK"
  work=$(cd "$KERNELCORE_WORK" && pwd)
  unset KERNELCORE_WORK # A script that this one calls gets a folder of its own.
else
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
fi
cd "$work"

# Makes a fresh virtual environment of this name, and enters it.
environment() {
  "${PYTHON:-python3}" -m venv "$work/$1"
  source "$work/$1/bin/activate"
}

# Installs packages from conda-forge into a folder of this name. A package's licence is not
# installed, and stays in its download under packages/.
from_conda_forge() {
  CONDA_PKGS_DIRS=$work/packages micromamba create --yes --prefix "$work/$1" \
    --override-channels --channel conda-forge "${@:2}" >/dev/null
}

# The folder of licence files in the download of this package.
licences_of() {
  find "$work/packages" -type d -path "*/$1-[0-9]*/info/licenses" -print -quit
}

# The requirements in these lists of pyproject.toml, one on each line.
requirements() {
  grep -E "^($1) = \[" "$root/pyproject.toml" | grep -oP '[\[ ]"\K[^"]+(?=")' | grep -v ^kernelcore
}

# The README's `pytest`, in two parts. Most tests leave a core idle, and timed ones need it so.
run_tests() {
  local pytest=("${python[@]:-python}" -m pytest --quiet -p no:cacheprovider "$root/tests")
  OMP_WAIT_POLICY=passive "${pytest[@]}" --numprocesses 2 -m "not slow and not timed" "$@"
  "${pytest[@]}" -m "timed and not slow" "$@"
}

# Builds the checkout into the present environment, with these further arguments to pip.
# KERNELCORE_ISA limits the build to one instruction set.
install_checkout() {
  pip install --quiet -Ccmake.define.KERNELCORE_ISAS="${KERNELCORE_ISA:-host}" "$@"
}
