"""Model versions, and the record of trainings."""
