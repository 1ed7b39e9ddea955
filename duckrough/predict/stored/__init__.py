"""A model that outlives its source: as data, and with a check of later rows."""
