"""Model lists, summaries and charts as data, with a renderer for each format."""
