"""The app's state, in memory and on disk."""
