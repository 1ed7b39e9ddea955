"""Whether the attributes that predict have changed. docs/drift.md gives the method."""
