"""A stand-in for the part of CuPy that the CUDA engine uses, so that its tests run without a GPU.

A program is compiled twice. NVRTC shows that a GPU would take it, and the system's C++ compiler
makes a function that runs its threads in turn. That is enough, since no thread of the engine's
waits for another. SciPy does the work of cuBLAS, at the addresses and strides that it is given.

Its arrays are not NumPy's, so a mix of the two devices fails here as it does on a GPU.
"""

import ctypes
import subprocess
import tempfile
from contextlib import nullcontext
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.metadata import files
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import scipy.linalg

OLDEST_ARCHITECTURE = "sm_75"  # That CUDA 13 compiles for.
UNUSED_NAME = 177  # The number of a warning. No program uses all of the library.
POISON = 0xFF  # In every byte of new memory, which makes each float NaN.

# What CUDA gives to a program. Reading <math.h> would take longer than all the rest.
MATH = "".join(
    f"""
template <class... Rest> float {name}(float x, Rest... r) {{ return __builtin_{name}f(x, r...); }}
template <class... Rest> double {name}(double x, Rest... r) {{ return __builtin_{name}(x, r...); }}
"""
    for name in (
        "fabs",
        "fma",
        "frexp",
        "ldexp",
        "log1p",
        "pow",
        "remainder",
        "sin",
        "sqrt",
        "tanh",
    )
)
PRELUDE = """
#define exp2f __builtin_exp2f
#define memcpy __builtin_memcpy
#define __constant__
#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __noinline__
#define __fdividef(top, bottom) ((top) / (bottom))
static struct { unsigned x; } threadIdx, blockIdx;
static long long bits(double x) { long long all; memcpy(&all, &x, 8); return all; }
static int __double2hiint(double x) { return int(bits(x) >> 32); }
static int __double2loint(double x) { return int(bits(x)); }
static double __hiloint2double(unsigned high, unsigned low) {
  const unsigned long long all = (unsigned long long)high << 32 | low;
  double x;
  memcpy(&x, &all, 8);
  return x;
}
#define sinpi(x) T(sin(3.141592653589793 * remainder(double(x), 2.0)))
template <class Argument> Argument next(char**& all) { return *(Argument*)*all++; }
template <class... Arguments> struct Launch {
  Launch(void (*function)(Arguments...), unsigned blocks, unsigned threads, Arguments... given) {
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x)
      for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) function(given...);
  }
};
template <class... Arguments>
void launch(void (*function)(Arguments...), unsigned blocks, unsigned threads, char** all) {
  Launch<Arguments...>{function, blocks, threads, next<Arguments>(all)...};
}
"""
ENTRY = """
extern "C" void launch_{0}(unsigned blocks, unsigned threads, char** all) {{
  launch({0}, blocks, threads, all);
}}
"""


@cache
def _nvrtc():
    paths = {path.name: path.locate() for path in files("nvidia-cuda-nvrtc")}
    builtins, main = (
        next(path for name, path in paths.items() if name.startswith(prefix))
        for prefix in ("libnvrtc-builtins.so", "libnvrtc.so")
    )
    return ctypes.CDLL(builtins), ctypes.CDLL(main)


def machine_code(code, options, architecture=OLDEST_ARCHITECTURE):
    """NVRTC's result. Any warning is an error."""
    _, nvrtc = _nvrtc()
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), code.encode(), b"program.cu", 0, None, None)
    options = *options, "--ftz=true", f"-arch={architecture}", f"--diag-suppress={UNUSED_NAME}"
    words = [word.encode() for word in options]
    failure = nvrtc.nvrtcCompileProgram(program, len(words), (ctypes.c_char_p * len(words))(*words))

    def result(kind):
        getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
        space = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{kind}")(program, space)
        return space

    log = result("ProgramLog").value.decode()
    assert (failure, log.strip()) == (0, ""), log
    binary = result("CUBIN").raw
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return binary


class RawModule:
    def __init__(self, code, options):
        assert machine_code(code, options)
        heads = [part.split("{")[0] for part in code.split('extern "C" __global__ void')[1:]]
        names = [head.replace("__launch_bounds__(kThreads)", "").split("(")[0] for head in heads]
        entries = [ENTRY.format(name.strip()) for name in names]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "program.so")
            flags = "-std=c++17", "-ffp-contract=off", "-fno-gnu-unique", "-shared", "-fPIC"
            command = ["c++", *flags, "-Wl,-Bsymbolic", "-o", path, "-xc++", "-"]
            subprocess.run(
                command, input="".join([MATH, PRELUDE, code, *entries]).encode(), check=True
            )
            self._library = ctypes.CDLL(path)

    def get_function(self, name):
        def launch(blocks, threads, arguments):
            pointers = (own.data.ptr if isinstance(own, ndarray) else own for own in arguments)
            values = [np.array(0 if own is None else own) for own in pointers]
            assert all(own.size == 1 for own in values)
            addresses = np.array([own.ctypes.data for own in values])
            entry = getattr(self._library, f"launch_{name}")
            entry(*blocks, *threads, ctypes.c_void_p(addresses.ctypes.data))

        return launch


def _unwrapped(value):
    assert not isinstance(value, np.ndarray), "An array on the CPU has reached the GPU."
    if isinstance(value, tuple):
        return tuple(map(_unwrapped, value))
    return value.values if isinstance(value, ndarray) else value


class ndarray:
    device = SimpleNamespace(id=0)

    def __init__(self, values):
        self.values, self.data = values, SimpleNamespace(ptr=values.ctypes.data)
        for name in ("shape", "dtype", "strides", "ndim", "size", "itemsize", "nbytes", "flags"):
            setattr(self, name, getattr(values, name))

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __len__(self):
        return len(self.values)

    def __getitem__(self, key):
        return ndarray(self.values[_unwrapped(key)])

    def __setitem__(self, key, value):
        self.values[_unwrapped(key)] = _unwrapped(value)

    def __imul__(self, other):
        self.values *= _unwrapped(other)
        return self

    __array_ufunc__ = None

    def __matmul__(self, other):
        return NotImplemented

    @property
    def T(self):
        return ndarray(self.values.T)

    def diagonal(self):
        return ndarray(self.values.diagonal())

    def astype(self, dtype):
        return ndarray(self.values.astype(dtype))

    def take(self, indices, axis):
        return ndarray(self.values.take(indices, axis))

    def min(self):
        return self.values.min()

    def get(self, out=None):
        out = np.empty(self.shape, self.dtype) if out is None else out
        out[...] = self.values
        return out

    def set(self, values):
        assert (values.shape, values.dtype) == (self.shape, self.dtype)
        assert self.flags.c_contiguous
        self.values[...] = values


def _empty(shape, dtype):
    values = np.empty(shape, dtype)
    values.reshape(-1).view(np.uint8).fill(POISON)
    return ndarray(values)


def _routines(letter, dtype):
    """With the arguments of cuBLAS and cuSOLVER, for upper triangles."""
    size = np.dtype(dtype).itemsize

    def matrix(address, rows, columns, stride):
        assert stride >= max(rows, 1)
        memory = (ctypes.c_char * (size * (stride * (columns - 1) + rows))).from_address(address)
        return np.ndarray((rows, columns), dtype, memory, strides=(size, size * stride))

    def number(address):
        return matrix(address, 1, 1, 1).item()

    def operand(address, rows, columns, stride, is_transposed):
        if is_transposed:
            return matrix(address, columns, rows, stride).T
        return matrix(address, rows, columns, stride)

    def gemm(_, of_a, of_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc):
        out = matrix(c, m, n, ldc)
        product = number(alpha) * operand(a, m, k, lda, of_a) @ operand(b, k, n, ldb, of_b)
        out[:] = product + number(beta) * out if number(beta) else product

    def syrk(_, __, of_a, n, k, alpha, a, lda, beta, c, ldc):
        rows, out, upper = operand(a, n, k, lda, of_a), matrix(c, n, n, ldc), np.triu_indices(n)
        out[upper] = number(beta) * out[upper] + number(alpha) * (rows @ rows.T)[upper]

    def trsm(_, is_right, __, of_a, ___, m, n, alpha, a, lda, b, ldb):
        sides = matrix(b, m, n, ldb).T if is_right else matrix(b, m, n, ldb)
        upper = matrix(a, len(sides), len(sides), lda)
        solved = scipy.linalg.solve_triangular(upper, sides, of_a ^ is_right, check_finite=False)
        sides[:] = number(alpha) * solved

    def potrf(_, __, n, a, lda, ___, ____, outcome):
        block = matrix(a, n, n, lda)
        block[:], minor = getattr(scipy.linalg.lapack, f"{letter}potrf")(block, clean=False)
        ctypes.c_int.from_address(outcome).value = minor

    quiet = np.errstate(all="ignore")
    routines = {letter + own.__name__: quiet(own) for own in (gemm, syrk, trsm, potrf)}
    return routines | {f"{letter}potrf_bufferSize": lambda *_: 1}


class _Device(nullcontext):
    @property
    def attributes(self):
        return {"SingleToDoublePrecisionPerfRatio": 2}


def _as_module():
    libraries = SimpleNamespace(
        **_routines("s", np.float32),
        **_routines("d", np.float64),
        CUBLAS_OP_N=0,
        CUBLAS_OP_T=1,
        CUBLAS_SIDE_LEFT=0,
        CUBLAS_SIDE_RIGHT=1,
        CUBLAS_FILL_MODE_UPPER=1,
        CUBLAS_DIAG_NON_UNIT=0,
    )
    module = ModuleType("cupy")
    vars(module).update(
        __spec__=ModuleSpec("cupy", None),
        ndarray=ndarray,
        RawModule=RawModule,
        empty=_empty,
        zeros=lambda shape, dtype: ndarray(np.zeros(shape, dtype)),
        asarray=lambda values: ndarray(np.array(values)),
        may_share_memory=lambda a, b: np.may_share_memory(a.values, b.values),
        get_default_memory_pool=lambda: SimpleNamespace(free_bytes=int, free_all_blocks=int),
        cuda=SimpleNamespace(
            Device=_Device,
            cublas=libraries,
            cusolver=libraries,
            device=SimpleNamespace(get_cublas_handle=int, get_cusolver_handle=int),
            runtime=SimpleNamespace(memGetInfo=lambda: (8 * 10**9, 8 * 10**9)),
            get_current_stream=lambda: SimpleNamespace(synchronize=int),
        ),
    )
    return module


cupy = _as_module()
