"""The solver of (K + D) a + P c = y, which every exact model shares."""
