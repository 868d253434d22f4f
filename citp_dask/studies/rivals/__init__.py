"""The rivals of section 4.3 that have a classifier of their own, as descriptors for studies."""
