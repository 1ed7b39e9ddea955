-- What query_table is to read: the name itself, unless that may be a file's.
-- Python also writes the query for `main.t`, since query_table would drop `main`.
if(regexp_full_match(${source}, ${written_in_python}), '__rough_file', ${source})
