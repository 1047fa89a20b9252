"""What enters a cell to watch it, and the reader of what it saw."""
