"""What a model does before merging: its patterns and normalizers. Internal."""
