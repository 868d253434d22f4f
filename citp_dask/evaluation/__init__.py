"""Measuring a matcher on people that it has not seen."""
