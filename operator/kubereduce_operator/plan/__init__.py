"""Decisions. Everything here is a pure function of what was observed and the time."""
