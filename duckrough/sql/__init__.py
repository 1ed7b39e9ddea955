"""SQL templates, and the means to fill and run them safely."""
