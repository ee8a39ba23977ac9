"""Identities over time, and what they tell about zones and lines."""
