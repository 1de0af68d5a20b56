// What native steps cost, in multiply-adds of the micro-kernel.
//
// These decide how many threads a step gets, and add up to the `work` of a matrix's entry. Which
// algorithm runs is decided from that figure in Python, by the table in _runtime/costs.py.
#pragma once

namespace kernelcore {

// The least that is shared out: some 40 microseconds, which is more than it takes to wake threads.
inline constexpr double kLeastSharedWork = 1e6;
// A parallel region wakes every thread in any case, so each may be given much less than that.
inline constexpr double kWorkPerThread = kLeastSharedWork / 16;

// Moving one number through memory.
inline constexpr double kCopyWork = 16;

// One value of a profile, which is mostly its exponential.
inline constexpr double kProfileWork = 16;

// Turning one sum of integers into a float.
inline constexpr double kIntegerEntryWork = 4;

// One entry from a function written in Python. The true figure is unknown, and far above the rest.
inline constexpr double kCallbackWork = 1e4;

// One entry between sparse points through an index: a fixed part, and one for each stored value.
inline constexpr double kSparseEntryWork = 32, kSparseValueWork = 2;

// One variable of an SVM in one step of its solver, and setting up the smallest of its problems.
inline constexpr double kStepWork = 16, kProblemWork = 1e5;

// An SVM keeps t threads busy if one row of its matrix takes t^2 times this much work.
inline constexpr double kRowWorkOfThread = 2.5e4;

// Reading one variable of an SVM, and ranking it by how far it violates the conditions.
inline constexpr double kVariableWork = 6 * kCopyWork, kRankingWork = 400;

// Scanning one stored value for a shared feature, and entering one in an index.
inline constexpr double kScanWork = 16, kIndexWork = 400;

// One point at one level of the making of a tree, and the fixed part of one query of it.
inline constexpr double kSplitWork = 200, kQueryWork = 2e4;

// Bounding the windows of a density over a node for one query: a fixed part, and one for each
// feature.
inline constexpr double kBoundWork = 150, kBoundFeatureWork = 12;

// A sine and a cosine from the C library, or a fractional power.
inline constexpr double kAngleWork = 600;

// A multiply-add outside the micro-kernel, and what each vector adds to an entry of a product.
inline constexpr double kThinWork = 2, kVectorEntryWork = 2;

// In a hierarchy: deciding on one pair of boxes, starting a task of near pairs, and gathering one
// of its rows or columns.
inline constexpr double kPairWork = 1500, kNearTaskWork = 2e4, kGatherWork = 60;

// Starting to apply a coupling, and reading and writing one of its coefficients.
inline constexpr double kCouplingWork = 300, kCoefficientWork = 8;

}  // namespace kernelcore
