"""The numerical core: arrays in, arrays out. It knows nothing of labels or result types."""
