"""Prompt to Plan."""
