"""Cross-validation and resampling: many fits that share their work."""
