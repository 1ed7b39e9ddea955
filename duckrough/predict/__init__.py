"""What predicts the decision: selection, rules, neighbours, and their validation."""
