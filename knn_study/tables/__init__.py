"""A file or a frame becomes a table and its Schema."""
