"""The words that every stage shares: types, kinds of finding, APIs, and small pieces of English."""
