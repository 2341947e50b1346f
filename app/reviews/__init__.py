"""Verdicts, their history, and handing out the queue."""
