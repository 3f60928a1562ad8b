"""Workflow files: reading them, planning them, and running what has changed."""
