"""The output topics as a JSON API and a live page."""
