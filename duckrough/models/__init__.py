"""Models of the decision: rules, neighbours, and their validation."""
