"""Reusable widgets. A widget posts messages, and its screen handles them."""
