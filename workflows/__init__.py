"""What people run: the Python API and the command line."""
