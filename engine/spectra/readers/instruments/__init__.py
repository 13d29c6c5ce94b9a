"""Readers for the native formats of instruments and chemometrics programs."""
