"""All that we know of other people's libraries and test runners."""
