"""Scores, in percent. They take plain records, and know no model."""
