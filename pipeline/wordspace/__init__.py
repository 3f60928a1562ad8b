"""Word spaces: terms by the terms around them."""
