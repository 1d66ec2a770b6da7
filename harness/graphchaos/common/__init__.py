"""What any layer may need: errors, word lists, advice on installing, and loading a file."""
