"""Fitted processes as plain arrays, and their forecasts."""
