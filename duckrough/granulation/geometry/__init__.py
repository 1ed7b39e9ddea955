"""Where objects lie: coordinates, distances, layers and tiles."""
