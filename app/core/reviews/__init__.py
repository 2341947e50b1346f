"""Verdicts, the edits that end them, and handing out the queue."""
