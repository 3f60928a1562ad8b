"""One HTML file that shows a corpus and its spaces."""
