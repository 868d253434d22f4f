"""How often a stranger would match a sketch as well, judged from arrays of other people."""
