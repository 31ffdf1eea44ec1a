"""What runs give: samples, summaries, diagnostics, and their tables, files and plots."""
