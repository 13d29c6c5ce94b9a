"""Text exports of instrument software, each declared as a dialect."""
