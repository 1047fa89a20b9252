"""Everything that people and machines read, all rebuilt from the journal."""
