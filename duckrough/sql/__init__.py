"""The means to fill and run the templates of the project's sql/ folder safely."""
