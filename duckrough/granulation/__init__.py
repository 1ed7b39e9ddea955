"""Who is whose neighbour, exactly and fast."""
