"""Tells rows of data from titles, headers, notes and totals, in a text file or a sheet."""
