"""The folder that a run writes to: its lock, its ledger, and what it may replace."""
