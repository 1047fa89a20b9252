"""Reads a suite's part of the journal into a ledger, which is all that the rest of the judge looks at."""
