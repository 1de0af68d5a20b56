"""The most that a user may ask for, as the table in docs/accuracy.md states it.

Each is well above real use. A count beyond it is a mistake, which would otherwise show only after
hours, or when the memory runs out.
"""

MOST_NEIGHBOURS = 1_000
MOST_PERMUTATIONS = 1_000_000
MOST_RESTARTS = 10_000
MOST_CLASSES = 10_000
MOST_LABELS = 100
MOST_BINS = 1_000
MOST_TREND_TERMS = 10_000
MOST_TABLE_COLUMNS = 1_000
