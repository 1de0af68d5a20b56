// The scalar functions that profiles are made of, on floats and on dual numbers.
//
// No multiplication is fused with an addition unless the code says `fma`. So an entry has the same
// bits wherever in a tile it lies, and a symmetric matrix is exactly symmetric.

#define INLINE __device__ __forceinline__

constexpr double kLog2OfE = 1.4426950408889634;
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

INLINE T at_most(T x, T most) { return x < most ? x : most; }

// A number with its derivative. At a kink, such as the root of zero, the slope is zero.
struct Dual {
  T value, slope;
  INLINE Dual(T own_value, T own_slope = 0) : value(own_value), slope(own_slope) {}
};

INLINE Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.slope + b.slope}; }
INLINE Dual operator*(Dual a, Dual b) {
  return {a.value * b.value, fma(a.slope, b.value, a.value * b.slope)};
}
INLINE Dual fma(Dual a, Dual b, Dual c) { return a * b + c; }
INLINE Dual at_most(Dual a, T most) { return a.value < most ? a : Dual(most); }
INLINE Dual sqrt(Dual a) {
  const T root = sqrt(a.value);
  return {root, root > 0 ? a.slope / (2 * root) : T(0)};
}
INLINE Dual decay(Dual a, double rate) {
  const T power = decay(a.value, rate);
  return {power, power * (a.slope * T(-rate))};
}
