"""From a journal to a verdict, and to the cells that are still wanted. Pure functions.

Read ledger/model.py first, and then suite.py, which shows the steps in order.
"""
