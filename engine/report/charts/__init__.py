"""Charts as data: series and scales, for any renderer to draw."""
