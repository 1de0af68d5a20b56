// Rows that fall into a few groups, each of which has a parameter of its own.
#pragma once

#include "runtime/matrix.h"

namespace kernelcore {

struct Groups {
  const Index* of_rows = nullptr;  // Without these, all rows are one group.
  Index count = 1;

  Index operator[](Index row) const { return of_rows ? of_rows[row] : 0; }
};

}  // namespace kernelcore
