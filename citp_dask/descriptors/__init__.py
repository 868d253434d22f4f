"""From an aligned face to a vector: one protocol, and the descriptors that follow it."""
