"""Readers and writers of many positions."""
