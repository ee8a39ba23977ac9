"""Lenses, poses and clocks from the people who walk by. `solver` leads through the steps."""
