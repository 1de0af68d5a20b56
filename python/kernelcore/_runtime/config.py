"""What this installation runs on."""

import platform

from .native import ISA, SUPPORTED, core

__version__ = "0.1.0"


def configuration() -> dict[str, str]:
    from importlib.metadata import version

    return {
        "kernelcore": __version__,
        "instruction set": ISA,
        "supported": ", ".join(SUPPORTED),
        "bytes": core.byte_instructions(),
        "bits": core.bit_instructions(),
        "threads": str(core.max_threads()),
        "platform": platform.platform(),
        "Python": platform.python_version(),
        "Eigen": ".".join(map(str, core.eigen_version())),
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }


def show_config() -> None:
    """Print the instruction set, the thread count and the versions in use."""
    for name, value in configuration().items():
        print(f"{name:>15}: {value}")
