"""Filters on metadata. They drop a record only for a value that is known not to fit."""
