"""Formats with a row on each line: CSV, TSV and fixed-width text."""
