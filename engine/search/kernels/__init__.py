"""Everything that numba compiles, with the constants and layouts that it uses."""
