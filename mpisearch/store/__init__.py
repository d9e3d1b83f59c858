"""What users keep: journals and opening books."""
