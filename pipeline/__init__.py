"""The maths, and the task graphs that run it."""
