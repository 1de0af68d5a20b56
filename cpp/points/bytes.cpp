#include "points/bytes.h"

#include <cstring>
#include <limits>

#include "runtime/team.h"
#include "tile/shape.h"

namespace kernelcore {
namespace {

constexpr int kHalfRange = 128;
constexpr double kByteWork = kCopyWork / 4;  // Of reading a byte, and doing a little with it.
// The bytes that one word of each of a panel's points take together.
constexpr Index kPanelStep = kPanelCols<float> * sizeof(float);

// The kinds of byte that cannot hold some values, as flags.
constexpr unsigned kNotUnsigned = 1, kNotSigned = 2, kNoByte = kNotUnsigned | kNotSigned;

template <class T>
unsigned misfits(const T* values, Index count) {
  using V = Vec<T>;
  V low = 0, high = 0, fractions = 0;
  for (Index k = 0; k < count; k += V::size) {
    const V value = k + V::size <= count ? V::load(values + k) : V::load(values + k, count - k);
    low = min(low, value);
    high = max(high, value);
    fractions = fractions + abs(value - rint(value));
  }
  if (sum(fractions) != 0) return kNoByte;
  const T least = smallest(low), most = largest(high);
  return (least < 0 || most >= 2 * kHalfRange ? kNotUnsigned : 0) |
         (least < -kHalfRange || most >= kHalfRange ? kNotSigned : 0);
}

// Eight bytes that are each 0 or 1, as the bits of one. The product adds them up in its top byte.
std::uint8_t gather_bits(const std::uint8_t* values) {
  std::uint64_t eight;
  std::memcpy(&eight, values, sizeof eight);
  return std::uint8_t(eight * 0x0102040810204080 >> 56);
}

// Calls write(index, bits) for each eight values, of which the last are filled up with zeros.
template <class Write>
void each_octet(const std::uint8_t* values, Index count, const Write& write) {
  for (Index k = 0; k < count / 8; ++k) write(k, gather_bits(values + 8 * k));
  if (count % 8 == 0) return;
  std::uint8_t last[8] = {};
  std::copy_n(values + count / 8 * 8, count % 8, last);
  write(count / 8, gather_bits(last));
}

template <class Byte>
void write_shorts(const Byte* values, Index count, std::byte* to) {
  for (Index k = 0; k < count; ++k) {
    const std::int16_t value = values[k];
    std::memcpy(to + k * sizeof value, &value, sizeof value);
  }
}

}  // namespace

template <class T>
std::unique_ptr<const BytePoints> BytePoints::of_floats(Matrix<const T> rows) {
  const Index n = rows.rows, d = rows.cols;
  if (n > 0 && misfits(rows.row(0), d) == kNoByte) return nullptr;
  Buffer<std::uint8_t> memory(n * d);
  std::atomic<unsigned> found = 0;
  for_ranges(n, kBlock, kCopyWork * n * d, [&](Index first, Index count) {
    unsigned own = found;
    for (Index i = first; i < first + count && own != kNoByte; ++i) {
      own |= misfits(rows.row(i), d);
      if (own == kNoByte) break;
      // A number has the same lowest byte in either kind.
      std::transform(rows.row(i), rows.row(i) + d, &memory[i * d],
                     [](T value) { return std::uint8_t(std::int32_t(value)); });
    }
    found |= own;
  });
  if (found == kNoByte) return nullptr;
  const Matrix<const std::uint8_t> bytes{memory.data(), n, d, d};
  const auto signedness = found & kNotUnsigned ? Signedness::is_signed : Signedness::is_unsigned;
  return std::make_unique<const BytePoints>(bytes, signedness, std::move(memory));
}

std::unique_ptr<const BytePoints> BytePoints::subset(std::span<const Index> chosen) const {
  const Index n = std::ssize(chosen), d = features();
  Buffer<std::uint8_t> memory(n * d);
  for_ranges(n, kBlock, kByteWork * n * d, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      std::copy_n(rows_.row(chosen[i]), d, &memory[i * d]);
    }
  });
  const Matrix<const std::uint8_t> bytes{memory.data(), n, d, d};
  return std::make_unique<const BytePoints>(bytes, signedness_, std::move(memory));
}

template <class Task>
void BytePoints::each_point(const Task& task) const {
  const Index step = even_step(size(), 1, kBlock);
  for_ranges(size(), step, kByteWork * size() * features(), [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      if (signedness_ == Signedness::is_signed) {
        task(i, reinterpret_cast<const std::int8_t*>(rows_.row(i)));
      } else {
        task(i, rows_.row(i));
      }
    }
  });
}

template <class T>
Buffer<T> BytePoints::as_floats() const {
  const Index d = features();
  Buffer<T> floats(size() * d);
  each_point([&](Index i, const auto* values) { std::copy_n(values, d, &floats[i * d]); });
  return floats;
}

auto BytePoints::moments() const -> const Moments& {
  return moments_.get([&] {
    constexpr Index kMostSquares = std::numeric_limits<std::int32_t>::max() / (255 * 255);
    Moments result{std::vector<double>(size()), std::vector<double>(size())};
    each_point([&](Index i, const auto* values) {
      for (Index begin = 0; begin < features(); begin += kMostSquares) {
        std::int32_t total = 0, squares = 0;
        for (Index k = begin, end = std::min(begin + kMostSquares, features()); k < end; ++k) {
          const std::int16_t value = values[k];
          total += value;
          squares += value * value;
        }
        result.sums[i] += total;
        result.squared_norms[i] += squares;
      }
    });
    // The square of any other whole number is above it.
    result.are_bits = result.sums == result.squared_norms;
    return result;
  });
}

int BytePoints::offset(Encoding encoding) const {
  if (signedness_ == Signedness::is_unsigned) {
    return encoding == Encoding::signed_bytes ? -kHalfRange : 0;
  }
  return encoding == Encoding::unsigned_bytes || encoding == Encoding::long_bytes ? kHalfRange : 0;
}

void BytePoints::encode(Index point, Encoding encoding, std::byte* to) const {
  const std::uint8_t* values = rows_.row(point);
  const Index d = features();
  std::fill_n(to + (words(encoding) - 1) * word_bytes(encoding), word_bytes(encoding), std::byte{});
  if (encoding == Encoding::bits) {
    each_octet(values, d, [=](Index k, std::uint8_t bits) { to[k] = std::byte(bits); });
  } else if (encoding == Encoding::nibbles) {
    each_octet(values, d, [=](Index k, std::uint8_t bits) {
      to[2 * k] = std::byte(bits & 15);
      to[2 * k + 1] = std::byte(bits >> 4);
    });
  } else if (encoding != Encoding::shorts) {
    const std::uint8_t added = std::uint8_t(offset(encoding));
    std::transform(values, values + d, to, [=](std::uint8_t v) { return std::byte(v + added); });
  } else if (signedness_ == Signedness::is_signed) {
    write_shorts(reinterpret_cast<const std::int8_t*>(values), d, to);
  } else {
    write_shorts(values, d, to);
  }
}

Matrix<const std::byte> BytePoints::word_rows(Encoding encoding) const {
  const Index length = words(encoding) * word_bytes(encoding);
  const bool is_of_bytes = word_bytes(encoding) == features_in_word(encoding);
  if (is_of_bytes && length == features() && offset(encoding) == 0) {
    return {reinterpret_cast<const std::byte*>(rows_.data), size(), length, rows_.stride};
  }
  const Buffer<std::byte>& memory = word_rows_[int(encoding)].get([&] {
    Buffer<std::byte> encoded(size() * length);
    each_point([&](Index i, const auto*) { encode(i, encoding, &encoded[i * length]); });
    return encoded;
  });
  return {memory.data(), size(), length, length};
}

// A word is moved as the float of its size, for which there are vector transposes.
template <class Word>
Buffer<std::byte> BytePoints::pack_words(Encoding encoding) const {
  constexpr Index width = kPanelCols<Word>, side = Vec<Word>::size;
  const Index depth = words(encoding), squared = depth / side * side, length = depth * sizeof(Word);
  Buffer<std::byte> panels(round_up(size(), width) * length);
  const Index step = even_step(size(), width, kBlock);
  for_ranges(size(), step, kByteWork * size() * features(), [&](Index first, Index count) {
    const Buffer<std::byte> encoded(side * length);
    for (Index top = first; top < first + round_up(count, width); top += side) {
      const Index present = std::clamp<Index>(size() - top, 0, side);
      for (Index i = 0; i < present; ++i) encode(top + i, encoding, &encoded[i * length]);
      std::fill(&encoded[present * length], &encoded[side * length], std::byte{});
      std::byte* to = &panels[top / width * width * length + top % width * sizeof(Word)];
      for (Index k = 0; k < squared; k += side) {
        transpose_square(reinterpret_cast<const Word*>(encoded.data()) + k, depth,
                         reinterpret_cast<Word*>(to + k * kPanelStep), width);
      }
      for (Index k = squared; k < depth; ++k) {
        for (Index i = 0; i < side; ++i) {
          std::memcpy(to + k * kPanelStep + i * sizeof(Word),
                      &encoded[i * length + k * sizeof(Word)], sizeof(Word));
        }
      }
    }
  });
  return panels;
}

Matrix<const std::byte> BytePoints::word_panels(Encoding encoding) const {
  const Buffer<std::byte>& memory = word_panels_[int(encoding)].get([&] {
    return word_bytes(encoding) == 8 ? pack_words<double>(encoding) : pack_words<float>(encoding);
  });
  const Index length = words(encoding) * kPanelStep;
  return {memory.data(), ceil_div(size(), kPanelStep / word_bytes(encoding)), length, length};
}

template std::unique_ptr<const BytePoints> BytePoints::of_floats(Matrix<const float>);
template std::unique_ptr<const BytePoints> BytePoints::of_floats(Matrix<const double>);
template Buffer<float> BytePoints::as_floats() const;
template Buffer<double> BytePoints::as_floats() const;

}  // namespace kernelcore
