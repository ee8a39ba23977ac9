"""What every package shares: checked settings and their presets, threads and signals."""
