// The scalar functions that profiles are made of, on floats and on dual numbers.
//
// No multiplication is fused with an addition unless the code says `fma`. So an entry has the same
// bits wherever in a tile it lies, and a symmetric matrix is exactly symmetric.

#define INLINE __device__ __forceinline__

constexpr double kLog2OfE = 1.4426950408889634, kPi = 3.141592653589793;
constexpr T kLeastNormal = T(sizeof(T) == 8 ? 2.2250738585072014e-308 : 1.1754943508222875e-38);

// exp(-rate x) for x >= 0, which is 0 below the normal range.
INLINE float decay(float x, double rate) { return exp2f(x * float(-rate * kLog2OfE)); }

// Chebyshev's fit to (2^f - 1) / f on [-1/2, 1/2], from the highest power down. As literals, they
// would each take two more instructions at every use.
constexpr int kTermCount = 10;
__constant__ double kTerms[kTermCount] = {
    7.070977866508138e-09,  1.0205905413765595e-07, 1.3215451633221434e-06, 1.5252672924850737e-05,
    0.00015403530424776529, 0.0013333558200794592,  0.009618129107618665,   0.05550410866465167,
    0.24022650695910075,    0.6931471805599462};

// The library's exponential spends a third more operations on arguments that cannot occur here.
INLINE double decay(double x, double rate) {
  // Adding this rounds to a whole number, and leaves that in the low word.
  constexpr double kRounder = 6755399441055744.0, kLeastExponent = 708;
  const double rounded = fma(x, -rate * kLog2OfE, kRounder);
  const double fraction = fma(x, -rate * kLog2OfE, kRounder - rounded);
  double series = kTerms[0];
#pragma unroll
  for (int k = 1; k < kTermCount; ++k) series = fma(series, fraction, kTerms[k]);
  const double power = fma(series, fraction, 1.0);
  const unsigned high = __double2hiint(power) + (unsigned(__double2loint(rounded)) << 20);
  // A mask, since the compiler would turn a choice into a branch around all of the above.
  const int if_normal = -int(__double2hiint(x) < __double2hiint(kLeastExponent / rate));
  return __hiloint2double(int(high) & if_normal, __double2loint(power) & if_normal);
}

// It may be off in its last two bits.
INLINE float quotient(float top, float bottom) { return __fdividef(top, bottom); }
INLINE double quotient(double top, double bottom) { return top / bottom; }

INLINE T at_most(T x, T most) { return x < most ? x : most; }
INLINE T at_least(T x, T least) { return x > least ? x : least; }
INLINE T value_of(T x) { return x; }
INLINE T squared_sin_pi(T x) {
  const T sine = sinpi(x);
  return sine * sine;
}

__device__ __noinline__ T fractional_power(T x, T exponent) {
  return T(pow(double(x), double(exponent)));
}

// For an exponent that is not negative.
INLINE T raised(T x, T exponent) {
  if (!(exponent < T(1 << 30) && exponent == T(int(exponent)))) {
    return fractional_power(x, exponent);
  }
  T power = int(exponent) & 1 ? x : T(1);
#pragma unroll 1
  for (int bits = int(exponent) >> 1; bits > 0; bits >>= 1) {
    x = x * x;
    if (bits & 1) power = power * x;
  }
  return power;
}

// A number with its derivative. At a kink, such as the root of zero, the slope is zero.
struct Dual {
  T value, slope;
  INLINE Dual(T own_value, T own_slope = 0) : value(own_value), slope(own_slope) {}
};

INLINE Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.slope + b.slope}; }
INLINE Dual operator-(Dual a) { return {-a.value, -a.slope}; }
INLINE Dual operator*(Dual a, Dual b) {
  return {a.value * b.value, fma(a.slope, b.value, a.value * b.slope)};
}
INLINE Dual operator/(Dual a, Dual b) {
  const T ratio = a.value / b.value;
  return {ratio, (a.slope - ratio * b.slope) / b.value};
}
INLINE Dual fma(Dual a, Dual b, Dual c) { return a * b + c; }
INLINE Dual at_most(Dual a, T most) { return a.value < most ? a : Dual(most); }
INLINE Dual at_least(Dual a, T least) { return a.value > least ? a : Dual(least); }
INLINE T value_of(Dual a) { return a.value; }
INLINE Dual sqrt(Dual a) {
  const T root = sqrt(a.value);
  return {root, root > 0 ? a.slope / (2 * root) : T(0)};
}
INLINE Dual decay(Dual a, double rate) {
  const T power = decay(a.value, rate);
  return {power, power * (a.slope * T(-rate))};
}
INLINE Dual log1p(Dual a) { return {log1p(a.value), a.slope / (1 + a.value)}; }
INLINE Dual tanh(Dual a) {
  const T t = tanh(a.value);
  return {t, (1 - t * t) * a.slope};
}
INLINE Dual squared_sin_pi(Dual a) {
  return {squared_sin_pi(a.value), T(kPi) * sinpi(2 * a.value) * a.slope};
}
// The exponent counts as a constant.
INLINE Dual raised(Dual a, Dual exponent) {
  const T n = exponent.value, power = raised(a.value, n);
  const T lower = n >= 1 ? raised(a.value, n - 1) : a.value == 0 ? T(0) : power / a.value;
  return {power, n * lower * a.slope};
}

// A function of a positive number, laid out as cpp/simd/piecewise.h describes.
struct Piecewise {
  const T* terms;
  int first_octave, octaves;

  template <class V>
  INLINE V at(V x) const {
    const T inside = at_most(at_least(value_of(x), kLeastNormal), 1 / kLeastNormal);
    int exponent;
    const T mantissa = 2 * frexp(inside, &exponent);
    const int octave = exponent - 1 - first_octave;
    if (octave < 0 || value_of(x) < kLeastNormal) return V(0);
    if (octave >= octaves) return V(terms[octaves * kPiecesPerOctave * kPieceTerms - 1]);
    const int piece = int((mantissa - 1) * kPiecesPerOctave);
    const T* own = terms + (octave * kPiecesPerOctave + piece) * kPieceTerms;
    const V offset = x * V(ldexp(T(1), 1 - exponent)) + V(-1 - (piece + T(0.5)) / kPiecesPerOctave);
    V value = own[0];
#pragma unroll
    for (int k = 1; k < kPieceTerms; ++k) value = fma(value, offset, V(own[k]));
    return value;
  }
};
