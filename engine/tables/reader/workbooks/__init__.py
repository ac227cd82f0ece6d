"""Spreadsheet formats: xlsx, xls and ods."""
