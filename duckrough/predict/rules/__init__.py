"""How decision rules are learned."""
