"""The edges: reading and checking what users pass, and rendering what they get back."""
