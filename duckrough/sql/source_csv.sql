-- Types are guessed from all rows. From the first ones alone, a late 1.5 among whole numbers
-- would be rounded without a word, and a late '?' would be an error.
__rough_csv AS NOT MATERIALIZED (FROM read_csv(${source}, sample_size = -1)),
