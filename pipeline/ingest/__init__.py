"""From inputs to shards, and what they change in a store."""
