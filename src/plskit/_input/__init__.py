"""The one place where user input is read and checked."""
