"""Helpers and reference implementations that the tests share."""
