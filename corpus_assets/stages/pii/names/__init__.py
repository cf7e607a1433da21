"""Detection of personal names: the ranges to search, and the taggers."""
