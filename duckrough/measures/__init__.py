"""What a set of attributes is worth."""
