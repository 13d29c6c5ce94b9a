"""Readers for tables: delimited text and workbooks."""
