# Sourced by each check. It starts them in an empty folder outside the checkout.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Makes a fresh virtual environment of this name, and enters it.
environment() {
  "${PYTHON:-python3}" -m venv "$work/$1"
  source "$work/$1/bin/activate"
}
