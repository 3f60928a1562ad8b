"""Questions about words and groups that every space answers."""
