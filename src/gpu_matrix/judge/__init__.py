"""From a journal to a verdict, and to the cells that are still wanted. Pure functions.

Read ledger/model.py first, and then suite.py, which shows the steps in order. verdict.py joins a run's suites.

To see what runs next, read next_step.py. Its stages take planned cells, with their tests from selection.py, and then
the requests that the steps made, which follow_ups.py joins into cells.
"""
