"""From text to counts of terms."""
