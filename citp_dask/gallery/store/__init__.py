"""The gallery's database: records in segments, changed by transactions."""
