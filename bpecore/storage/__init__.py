"""Where files live: opening files and URLs, the overwrite check, and publishing. Internal."""
