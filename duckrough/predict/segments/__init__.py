"""`rough_segments`: where a metric is off, and why it moved."""
