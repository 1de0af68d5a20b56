// Samples that are whole numbers in the range of a byte, and their forms for simd/words.h.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/lazy.h"
#include "simd/words.h"

namespace kernelcore {

// Whether a byte holds -128 to 127, or 0 to 255.
enum class Signedness { is_unsigned, is_signed };

class BytePoints {
 public:
  // For each point. The numbers are exact.
  struct Moments {
    std::vector<double> sums, squared_norms;
    bool are_bits = false;  // Whether every value is 0 or 1.
  };

  // Unless it is given the memory of `rows`, that must outlive it and not change.
  BytePoints(Matrix<const std::uint8_t> rows, Signedness signedness,
             Buffer<std::uint8_t> memory = {})
      : owned_(std::move(memory)), rows_(rows), signedness_(signedness) {}

  // Null unless they all fit one kind of byte. Other floats nearly always show in the first row.
  template <class T>
  static std::unique_ptr<const BytePoints> of_floats(Matrix<const T> rows);

  // The chosen points, in memory of their own.
  std::unique_ptr<const BytePoints> subset(std::span<const Index> chosen) const;

  Index size() const { return rows_.rows; }
  Index features() const { return rows_.cols; }
  Signedness signedness() const { return signedness_; }

  template <class T>
  Buffer<T> as_floats() const;

  const Moments& moments() const;

  // What an encoding adds to each value.
  int offset(Encoding encoding) const;
  Index words(Encoding encoding) const { return ceil_div(features(), features_in_word(encoding)); }

  // The words of each point in a row.
  Matrix<const std::byte> word_rows(Encoding encoding) const;
  // A row for each panel. A panel holds as many points as a register tile is wide, side by side and
  // word after word. Missing points are zeros.
  Matrix<const std::byte> word_panels(Encoding encoding) const;

 private:
  void encode(Index point, Encoding encoding, std::byte* to) const;
  template <class Word>
  Buffer<std::byte> pack_words(Encoding encoding) const;
  // Calls task(point, values) in parallel, with the values as signed or as unsigned bytes.
  template <class Task>
  void each_point(const Task& task) const;

  const Buffer<std::uint8_t> owned_;
  const Matrix<const std::uint8_t> rows_;
  const Signedness signedness_;
  Lazy<Moments> moments_;
  std::array<Lazy<Buffer<std::byte>>, kEncodings> word_rows_, word_panels_;
};

}  // namespace kernelcore
