"""Who is whose neighbour: layers, tiles and the compiled scans over them."""
