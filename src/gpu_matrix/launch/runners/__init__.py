"""One module for each test runner that is not Python. Each gives the events that pytest's recorder would have."""
