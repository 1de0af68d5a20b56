"""What computes the entries of formulas. Each engine gives matrices with one protocol."""
