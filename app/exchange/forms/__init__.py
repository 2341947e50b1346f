"""Readings from form servers: KoboToolbox posts them, and ODK Central is polled."""
