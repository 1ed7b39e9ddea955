"""Format 1: reading it, serving its stored triggers, and migrating it."""
