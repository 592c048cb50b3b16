"""The whole jobs: calibrating, classifying, and summarising a stream."""
