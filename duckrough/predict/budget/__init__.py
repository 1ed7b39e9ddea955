"""What each set of bundles predicts, and what it costs. docs/budget.md has the method."""
